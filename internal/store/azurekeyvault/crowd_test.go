package azurekeyvault_test

import (
	"fmt"
	"testing"
	"time"

	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/test/bubble"
	"cistern.dev/cistern/test/contract"
	"cistern.dev/cistern/test/simulator/keyvault"
)

// gather returns a crowd that reads ten secrets each minute. It needs a bubble.
func gather(t *testing.T) (*keyvault.Vault, *contract.Crowd) {
	vault := keyvault.InMemory()
	t.Cleanup(vault.Close)
	var names []string
	for i := range 10 {
		names = append(names, fmt.Sprint("secret-", i))
		vault.Put(names[i], "old", nil)
	}
	time.Sleep(time.Minute)
	return vault, contract.NewCrowd(t, application(vault), store.Env{Dial: vault.Dial}, time.Minute, names)
}

func rotated(values map[string]store.Value) bool { return values["secret-3"].Data.Text() == "new" }

func TestAThousandConsumersCostWhatOneDoes(t *testing.T) {
	isolate(t)
	bubble.Test(t, func(t *testing.T) {
		vault, crowd := gather(t)
		crowd.Join(1000)
		crowd.Await(time.Second, nil)
		if counts := vault.Counts(); counts.Logins != 1 || counts.Challenges != 1 || counts.Requests != 10 {
			t.Errorf("the first delivery cost %+v", counts)
		}
		time.Sleep(5 * time.Minute)
		if counts := vault.Counts(); counts.Logins != 1 || counts.Reads != 10 || counts.Lists != 5 {
			t.Errorf("with five idle rounds, which a listing each should settle: %+v", counts)
		}
		vault.Put("secret-3", "new", nil)
		crowd.Await(time.Minute+time.Second, rotated)
		if counts := vault.Counts(); counts.Reads != 11 {
			t.Errorf("with one change: %+v", counts)
		}

		time.Sleep(2 * time.Hour)
		if counts := vault.Counts(); counts.Logins != 3 || counts.Challenges != 1 || counts.Requests != counts.Reads+counts.Lists {
			t.Errorf("tokens for an hour should be renewed twice, and none be refused: %+v", counts)
		}
	})
}

func TestAThrottlingVaultSeesOnlyProbes(t *testing.T) {
	isolate(t)
	for _, retryAfter := range []time.Duration{0, 10 * time.Second} {
		bubble.Test(t, func(t *testing.T) {
			vault, crowd := gather(t)
			crowd.Join(1)
			crowd.Await(time.Second, nil)

			before, restore := vault.Counts(), vault.Throttle(retryAfter)
			vault.Put("secret-3", "new", nil)
			for minute := range 10 {
				start := vault.Counts().Requests
				if served := crowd.Join(100); served != 100 {
					t.Fatalf("in minute %d, %d of 100 new consumers were served", minute, served)
				}
				time.Sleep(time.Minute)
				// The pause between probes grows to half a minute.
				if calls := vault.Counts().Requests - start; calls > 10 || minute > 2 && (calls < 1 || calls > 3) {
					t.Errorf("in minute %d the vault got %d calls", minute, calls)
				}
			}
			during := vault.Counts()
			t.Logf("Retry-After %v: %d calls in ten minutes", retryAfter, during.Requests-before.Requests)
			if during.Logins != 1 || during.Challenges != 1 || crowd.Fault() != store.Throttled {
				t.Errorf("the store's fault is %v, after %+v", crowd.Fault(), during)
			}

			restore()
			crowd.Await(31*time.Second, rotated)
			if calls := vault.Counts().Requests - during.Requests; calls > 11 || crowd.Fault() != 0 {
				t.Errorf("catching up took %d calls, and the store's fault is %v", calls, crowd.Fault())
			}
		})
	}
}
