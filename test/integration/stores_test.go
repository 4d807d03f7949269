package integration

import (
	"fmt"
	"strings"
	"testing"

	"cistern.dev/cistern/test/rig"
	"cistern.dev/cistern/test/simulator/secretsmanager"
	"cistern.dev/cistern/test/vault"
)

// A shop is a namespace whose bundles read a simulated Secrets Manager through
// the ClusterStore "aws", each second.
type shop struct {
	*rig.Rig
	aws *secretsmanager.Simulator
	ns  string
}

const awsClusterStore = `
apiVersion: cistern.dev/v1
kind: ClusterStore
metadata: {name: aws}
spec:
  awsSecretsManager: {region: eu-west-1}
  refreshInterval: 1s
  allow: [{namespaceSelector: {}, names: ["*"]}]
`

func newShop(t *testing.T) shop {
	s := shopOn(rig.New(t))
	s.Apply("", awsClusterStore)
	return s
}

func shopOn(r *rig.Rig) shop { return shop{Rig: r, aws: r.AWS(), ns: r.Namespace("shop")} }

// bundleYAML takes the lines of a spec, and reads from the ClusterStore "aws"
// unless one of them names a store.
func bundleYAML(name string, spec ...string) string {
	if !strings.HasPrefix(spec[0], "store:") {
		spec = append([]string{"store: {kind: ClusterStore, name: aws}"}, spec...)
	}
	return fmt.Sprintf("---\napiVersion: cistern.dev/v1\nkind: SecretBundle\nmetadata: {name: %s}\nspec:\n  %s\n", name, strings.Join(spec, "\n  "))
}

func (s shop) bundle(name string, spec ...string) rig.Object {
	s.T.Helper()
	s.Apply(s.ns, bundleYAML(name, spec...))
	return s.Bundle(s.ns, name)
}

func (s shop) secret(name string) rig.Secret { return s.Secret(s.ns, name) }

// awaitRounds waits until the store has been polled a few more times.
func (s shop) awaitRounds(n int) {
	s.T.Helper()
	from := s.aws.Calls()
	s.Eventually(func() error {
		if calls := s.aws.Calls() - from; calls < n {
			return fmt.Errorf("%d of %d calls", calls, n)
		}
		return nil
	})
}

func startVault(t *testing.T) *vault.Server {
	server := rig.Must(vault.Start())(t)
	t.Cleanup(server.Stop)
	return server
}

func wantNoRequests(t *testing.T, when string, requests rig.Requests) {
	t.Helper()
	if len(requests) > 0 {
		t.Errorf("%d requests %s, such as %v", len(requests), when, requests[0])
	}
}

func wantCount(t *testing.T, what string, got, least, most int) {
	t.Helper()
	if got < least || got > most {
		t.Errorf("%s: got %d, want %d to %d", what, got, least, most)
	}
}
