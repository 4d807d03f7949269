package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"cistern.dev/cistern/test/moto"
	"cistern.dev/cistern/test/rig"
	"cistern.dev/cistern/test/vault"
)

// A countedStore is a real store, with the reads that it has seen.
type countedStore struct {
	put   func(name, value string)
	reads func() int
}

func countedVault(t *testing.T, s shop) countedStore {
	server := startVault(t)
	s.Secret(s.Home, "vault").Put("token", rig.Must(server.Token("secret/*"))(t))
	s.Apply("", fmt.Sprintf(`
apiVersion: cistern.dev/v1
kind: ClusterStore
metadata: {name: vault}
spec:
  vault: {address: %q, mount: secret, auth: {token: {namespace: %s, name: vault, key: token}}}
  refreshInterval: 1h
  allow: [{namespaceSelector: {}, names: ["*"]}]`, server.URL, s.Home))
	return countedStore{
		put:   func(name, value string) { rig.Check(t, server.Put(name, vault.Object{"v": value})) },
		reads: func() int { return rig.Must(server.Counts())(t).Reads },
	}
}

func countedMoto(t *testing.T, s shop) countedStore {
	server := rig.Must(moto.Start())(t)
	t.Cleanup(server.Stop)
	var calls atomic.Int64
	forward := httputil.NewSingleHostReverseProxy(rig.Must(url.Parse(server.URL))(t))
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		calls.Add(1)
		forward.ServeHTTP(w, request)
	}))
	t.Cleanup(counter.Close)
	s.UseAWSAt(counter.URL)
	s.Apply("", strings.Replace(awsClusterStore, "1s", "1h", 1))
	client := secretsmanager.New(secretsmanager.Options{
		Region: "eu-west-1", BaseEndpoint: &server.URL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	})
	return countedStore{
		put: func(name, value string) {
			content := aws.String(fmt.Sprintf(`{"v":%q}`, value))
			if _, err := client.CreateSecret(t.Context(), &secretsmanager.CreateSecretInput{Name: &name, SecretString: content}); err != nil {
				rig.Must(client.PutSecretValue(t.Context(), &secretsmanager.PutSecretValueInput{SecretId: &name, SecretString: content}))(t)
			}
		},
		reads: func() int { return int(calls.Load()) },
	}
}

// Each of 1,000 bundles reads ten values of Vault and ten of moto, and a few read one more.
func TestAThousandBundlesCostTenReads(t *testing.T) {
	const bundles, special = 1000, 7
	r := rig.Bare(t)
	r.InstallCRDs()
	s := shop{Rig: r, ns: r.Namespace("shop")}
	stores := map[string]countedStore{"vault": countedVault(t, s), "aws": countedMoto(t, s)}
	var sources []string
	for name, store := range stores {
		for i := range 10 {
			store.put(fmt.Sprint("shared/", i), "first")
			sources = append(sources, fmt.Sprintf("{key: %s%d, name: shared/%[2]d, property: v, store: {kind: ClusterStore, name: %[1]s}}", name, i))
		}
	}
	s.Many(bundles, func(i int) error {
		return s.TryApply(s.ns, bundleYAML(fmt.Sprint("app-", i), "sources: ["+strings.Join(sources, ", ")+"]"))
	})

	controller := s.Start()
	s.AwaitSecrets(bundles, "vault9", "first")
	cold := s.Proxy.Settle().Writes()
	wantCount(t, "API writes at the start", len(cold), 2*bundles, 2*bundles+len(stores))
	lead, most := 0, 0
	for _, write := range cold {
		if lead++; strings.HasSuffix(write.Path, "/status") {
			lead -= 2
		}
		most = max(most, lead)
	}
	wantCount(t, "first deliveries whose status was still to be written", most, 1, max(32, 4*runtime.GOMAXPROCS(0)))
	wantCount(t, "reads of Vault at the start", stores["vault"].reads(), 10, 10)
	wantCount(t, "calls to moto at the start", stores["aws"].reads(), 1, 10)

	controller.Stop()
	const interval = 2 * time.Second
	for name := range stores {
		s.Store("", name).Patch(`{"spec":{"refreshInterval":"2s"}}`)
	}
	s.Start()
	wantCount(t, "API writes after a restart, for the two edited stores", len(s.Proxy.Settle().Writes()), 0, len(stores))
	s.Store("", "vault").AwaitReady()
	s.Store("", "aws").AwaitReady()
	s.Proxy.Settle()

	start, before := time.Now(), map[string]int{"vault": stores["vault"].reads(), "aws": stores["aws"].reads()}
	s.Eventually(func() error {
		if reads := stores["vault"].reads() - before["vault"]; reads < 30 {
			return fmt.Errorf("only %d reads", reads)
		}
		return nil
	})
	for name, store := range stores {
		reads := store.reads() - before[name]
		wantCount(t, "idle reads of "+name, reads, 1, 10*int(time.Since(start)/interval+2))
	}
	wantNoRequests(t, "while idle", s.Proxy.Take())

	stores["vault"].put("special", "first")
	for i := range special {
		s.bundle(fmt.Sprint("special-", i), "store: {kind: ClusterStore, name: vault}",
			"sources: [{key: special, name: special, property: v}, {key: shared, name: shared/0, property: v}]").AwaitReady()
	}
	s.Proxy.Settle()
	stores["vault"].put("special", "second")
	s.AwaitSecrets(special, "special", "second")
	writes := s.Proxy.Settle().Writes()
	wantCount(t, "Secret writes of a rotation", len(writes.To("/secrets/special-")), special, special)
	wantCount(t, "all its writes", len(writes), 2*special, 2*special)
}
