package kubernetes

import (
	"slices"
	"strings"
	"testing"

	"cistern.dev/cistern/internal/secret"
)

const sound = `apiVersion: v1
kind: Config
current-context: &name a
contexts: [{name: *name, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: "https://far.example/path", proxy-url: "http://me:hunter2@proxy.example"}}]
users: [{name: a, user: {token: hunter2, as: reader, as-user-extra: {a: [b]}}}]
`

func TestLimitOfAKubeconfig(t *testing.T) {
	padded := func(size int) string { return sound + strings.Repeat("#", size-len(sound)) }
	repeated := func(n int) string {
		return sound + "more: [&long " + strings.Repeat("x", 100_000) + strings.Repeat(",*long", n-1) + "]"
	}
	for file, want := range map[string]string{
		padded(128 << 10): "", padded(128<<10 + 1): "larger than 128 KiB", repeated(2): "", repeated(17): "aliases", repeated(5000): "aliases",
	} {
		if _, err := parseKubeconfig(secret.New(file)); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%d bytes: got %v, want %q", len(file), err, want)
		}
	}
}

// No error quotes the file, and what is taken has a credential and declares where it leads.
func FuzzKubeconfig(f *testing.F) {
	f.Add(sound)
	f.Add(strings.Replace(sound, "token: hunter2", "exec: {command: hunter2}", 1))
	f.Add(`{"users": "hunter2"}`)
	f.Fuzz(func(t *testing.T, file string) {
		config := Config{Namespace: "shop", Kubeconfig: secret.New(file)}
		to, err := config.target()
		if err != nil {
			if strings.Contains(err.Error(), "hunter") {
				t.Errorf("got %v", err)
			}
			return
		}
		endpoints := config.Traits().Endpoints
		if to.token == "" && len(to.certificate) == 0 || to.server.Scheme != "https" || !slices.Contains(endpoints, to.server.String()) || (to.proxy != nil) != (len(endpoints) == 2) {
			t.Errorf("it leads to %v and %v, and declares %q", to.server, to.proxy, endpoints)
		}
	})
}
