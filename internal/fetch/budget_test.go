package fetch_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/awsauth"
	"cistern.dev/cistern/internal/store/awssecretsmanager"
	"cistern.dev/cistern/test/simulator/secretsmanager"
)

func limited(from *plan.Store, rate float64) *plan.Store {
	from.Rate = rate
	return from
}

func TestOutageCostsOnlyProbes(t *testing.T) {
	for name, c := range map[string]struct {
		fault secretsmanager.Fault
		want  store.Failure
	}{
		"throttling": {secretsmanager.Throttling, store.Throttled},
		"errors":     {secretsmanager.InternalError, store.Unavailable},
		"silence":    {secretsmanager.Hang, store.Unavailable},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				names := w.fill("v", 40)
				w.Put("uncached", "first")
				w.forbid(batch)
				from := every(20 * time.Second)
				r, health := w.read("shop", from, names...), w.watchHealth(from)
				pass(5 * time.Second)
				passes, changes := r.now().passes, health.now().passes

				restore := w.Fail(c.fault)
				pass(2 * time.Minute)
				calls := w.calls()
				late, unlucky := w.read("blog", from, names...), w.read("blog", from, "uncached")
				pass(5 * time.Minute)
				between(t, "probes in five minutes", calls(), 10, 14)
				want(t, "values of a new consumer", len(late.now().values), len(names))
				want(t, "a consumer of a value that was never read", failureOf(unlucky.now().err), c.want)
				want(t, "passes of an old consumer", r.now().passes, passes)
				want(t, "changes of health", health.now().passes, changes+1)
				want(t, "health", health.now().health.Fault.Failure, c.want)
				want(t, "log lines", w.logLines(), 1)

				pass(4 * time.Minute)
				want(t, "staleness after ten minutes", failureOf(r.now().stale), c.want)
				want(t, "values while stale", len(r.now().values), len(names))

				w.Put(names[0], "second")
				restore()
				pass(45 * time.Second)
				want(t, "the value after recovery", r.now().values[names[0]], "second")
				want(t, "the value that was never read", unlucky.now().values["uncached"], "first")
				want(t, "staleness then", r.now().stale, nil)
				want(t, "health then", health.now().health.Fault.Failure, 0)
			})
		})
	}
}

func TestIdentitiesOfOneAccountProbeAsOne(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Put("a", "first")
		var readers []*reader
		for _, key := range w.fill("AKIA", 20) {
			w.SetKey(key, secretsmanager.AllowAll)
			readers = append(readers, w.read("shop", storeOf(key, 20*time.Second), "a"))
		}
		pass(5 * time.Second)
		restore := w.Fail(secretsmanager.InternalError)
		pass(2 * time.Minute)
		calls := w.calls()
		pass(5 * time.Minute)
		between(t, "probes in five minutes", calls(), 10, 14)

		w.Put("a", "second")
		restore()
		pass(45 * time.Second)
		for _, r := range readers {
			want(t, "the value after recovery", r.now().values["a"], "second")
		}
	})
}

func TestOneIdentitysTroubleHoldsUpNoOther(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		names := w.fill("v", 100)
		w.SetKey("AKIASTUCK", func(operation, _ string) bool { return operation != batch })
		w.read("stuck", storeOf("AKIASTUCK", 10*time.Second), names...)
		pass(5 * time.Second)
		w.Inject(func(call secretsmanager.Call) (fault secretsmanager.Fault) {
			if call.AccessKeyID == "AKIASTUCK" {
				fault = secretsmanager.Hang
			}
			return fault
		})
		for _, name := range names[:20] {
			pass(7 * time.Second)
			r := w.read("shop", every(time.Minute), name)
			pass(100 * time.Millisecond)
			want(t, "a first delivery", r.now().values[name], "first")
		}
	})
}

func TestBrokenValuesHoldUpNoOther(t *testing.T) {
	for name, c := range map[string]struct {
		fault  secretsmanager.Fault
		broken int
		// after is how long they work before they break.
		after time.Duration
		want  store.Failure
	}{
		"one that fails":         {secretsmanager.InternalError, 1, 0, store.Unavailable},
		"two that begin to hang": {secretsmanager.Hang, 2, 5 * time.Second, 0},
		"two that begin to fail": {secretsmanager.InternalError, 2, 5 * time.Second, 0},
		"one that is throttled":  {secretsmanager.Throttling, 1, 0, store.Throttled},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				names, breaks := w.fill("v", 10), time.Now().Add(c.after)
				w.forbid(batch)
				w.Inject(func(call secretsmanager.Call) (fault secretsmanager.Fault) {
					if len(call.IDs) == 1 && slices.Contains(names[:c.broken], call.IDs[0]) && time.Now().After(breaks) {
						fault = c.fault
					}
					return fault
				})
				from := every(10 * time.Second)
				broken, sound, health := w.read("shop", from, names[0]), w.read("shop", from, names[c.broken:]...), w.watchHealth(from)
				pass(3 * time.Minute)
				w.Put(names[9], "second")
				calls := w.calls()
				pass(10 * time.Second)
				between(t, "calls in a round", calls(), 8, 12)
				want(t, "the sound value", sound.now().values[names[9]], "second")
				want(t, "the broken one", failureOf(broken.now().err), c.want)
				want(t, "health", health.now().health.Fault.Failure, 0)
			})
		})
	}
}

// assuming returns a store that logs in to a role, with a key of its own.
func (w *world) assuming(key string, interval time.Duration) *plan.Store {
	w.SetKey(key, secretsmanager.AllowAll)
	from := storeOf(key, interval)
	config := from.Config.(awssecretsmanager.Config)
	config.Identity.Roles = []awsauth.Role{{ARN: w.SetRole("reader", secretsmanager.Role{Policy: secretsmanager.AllowAll})}}
	from.Config = config
	return from
}

func TestFailingRenewalHoldsUpNoReadAndHidesNoOutage(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Put("a", "first")
		from := w.assuming("AKIAROLE", 10*time.Second)
		r, health := w.read("shop", from, "a"), w.watchHealth(from)
		pass(time.Minute)
		w.Inject(func(call secretsmanager.Call) (fault secretsmanager.Fault) {
			if call.Operation == secretsmanager.AssumeRole {
				fault = secretsmanager.InternalError
			}
			return fault
		})
		pass(57 * time.Minute)
		between(t, "tries to renew", w.Calls(secretsmanager.AssumeRole), 3, 30)
		w.Put("a", "second")
		pass(11 * time.Second)
		want(t, "the value while the session lasts", r.now().values["a"], "second")
		want(t, "health meanwhile", health.now().health.Fault.Failure, 0)
		pass(3 * time.Minute)
		want(t, "health once it has ended", health.now().health.Fault.Failure, store.Unavailable)
	})
}

func TestValuesThatAListingVouchesForTurnStaleToo(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var readers []*reader
		for _, name := range w.fill("v", 90) {
			readers = append(readers, w.read("shop", every(5*time.Minute), name))
		}
		pass(6 * time.Minute)
		restore := w.Fail(secretsmanager.InternalError)
		pass(16 * time.Minute)
		for _, r := range readers {
			want(t, "staleness", failureOf(r.now().stale), store.Unavailable)
		}
		restore()
		pass(time.Minute)
		for _, r := range readers {
			want(t, "staleness after recovery", r.now().stale, nil)
		}
	})
}

func TestOneBudgetForAllStoresAndReplicas(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		names := w.fill("v", 1000)
		for key, rate := range map[string]float64{"AKIAONE": 20, "AKIATWO": 50, "AKIATENANT": 1} {
			w.SetKey(key, func(operation, _ string) bool { return operation != batch })
			from := limited(storeOf(key, time.Hour), rate)
			from.Tenant = key == "AKIATENANT"
			w.read("shop", from, names...)
		}
		pass(10 * time.Second)
		calls := w.calls()
		pass(10 * time.Second)
		between(t, "calls at the operator's lowest rate", calls(), 195, 202)

		w.fetcher.SetReplicas(4)
		calls = w.calls()
		pass(10 * time.Second)
		between(t, "calls of one replica in four", calls(), 47, 52)
	})
}

func TestNamespacesTakeTurns(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.forbid(batch)
		from := limited(every(time.Hour), 10)
		hog := w.read("hog", from, w.fill("hog/", 1000)...)
		pass(20 * time.Second)
		modest := w.read("modest", from, w.fill("modest/", 5)...)
		pass(2 * time.Second)
		want(t, "values of the modest one", len(modest.now().values), 5)
		want(t, "the hog is still waiting", errors.Is(hog.now().err, plan.ErrPending), true)
	})
}

func TestIntervalStretchesAndSaysSo(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.forbid(batch)
		names := w.fill("v", 300)
		from := limited(every(10*time.Second), 10)
		few, many, health := w.read("shop", from, names[:5]...), w.read("shop", from, names...), w.watchHealth(from)
		pass(time.Minute)
		w.Put(names[0], "second")
		calls, changes := w.calls(), health.now().passes
		pass(time.Minute)
		between(t, "calls in a minute", calls(), 580, 602)
		want(t, "stretched", health.now().health.Stretched, true)
		want(t, "changes of health from round to round", health.now().passes, changes)
		want(t, "the value", few.now().values[names[0]], "second")

		many.change(func() { many.gone = true })
		pass(30 * time.Second)
		want(t, "stretched with few values", health.now().health.Stretched, false)
	})
}

// strain reads values that cannot be batched from a store that admits 100 calls a
// second, with a budget that starts ten times too high, into the second round.
func strain(w *world, values int) (throttled, used float64, newcomer time.Duration) {
	w.forbid(batch)
	w.Limit(100, get, batch)
	names := w.fill("v", values)
	w.Put("new", "first")
	round := time.Duration(values) * time.Second / 100
	start := time.Now()
	for group := range slices.Chunk(names, 10) {
		w.read("shop", every(round/2), group...)
	}
	time.Sleep(round * 3 / 2)
	asked, late := time.Now(), w.read("shop", every(round/2), "new")
	for late.now().values == nil {
		time.Sleep(5 * time.Millisecond)
	}
	newcomer = time.Since(asked)
	time.Sleep(round / 2)
	calls, refused := float64(w.Calls()), float64(w.Throttled())
	return refused / calls, (calls - refused) / time.Since(start).Seconds() / 100, newcomer
}

func TestBudgetFindsTheQuota(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		throttled, used, newcomer := strain(w, 1500)
		if throttled > 0.05 || used < 0.8 || newcomer > 2*time.Second {
			t.Errorf("%.1f%% throttled, %.1f%% of the quota used, a new value after %v", 100*throttled, 100*used, newcomer)
		}
	})
}

// BenchmarkStrain runs on the real clock, for 100 seconds.
func BenchmarkStrain(b *testing.B) {
	useSimulator(b)
	for b.Loop() {
		throttled, used, newcomer := strain(newWorld(b), 5000)
		b.ReportMetric(100*throttled, "%throttled")
		b.ReportMetric(100*used, "%quota-used")
		b.ReportMetric(newcomer.Seconds(), "s/newcomer")
	}
}

func TestBrokenLoginsDoNotKeepAStoreFromRecovering(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Put("a", "first")
		var down atomic.Bool
		w.Inject(func(call secretsmanager.Call) (fault secretsmanager.Fault) {
			if down.Load() || strings.HasPrefix(call.AccessKeyID, "AKIABROKEN") {
				fault = secretsmanager.InternalError
			}
			return fault
		})
		for _, key := range []string{"AKIABROKEN1", "AKIABROKEN2", "AKIABROKEN3"} {
			w.read(key, w.assuming(key, 10*time.Second), "a")
		}
		// Until its first answer, this one shares their quota.
		down.Store(true)
		r := w.read("shop", every(10*time.Second), "a")
		pass(3 * time.Minute)
		down.Store(false)
		pass(31 * time.Second)
		want(t, "the value after recovery", r.now().values["a"], "first")
	})
}
