package engine

import (
	"fmt"
	"testing"

	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/secret"
)

// Another digest would restart every workload at an upgrade.
func TestDigestIsThatOfTheFirstRelease(t *testing.T) {
	files := plan.Files{Data: map[string]secret.Value{"b": secret.New("two"), "a": secret.New("")}}
	if got := fmt.Sprintf("%x", digestOf(files)); got != "cff29de9e9cdbb397f965ada44ff1d9819842ab5e314e28304d9a05bf3c9f5d9" {
		t.Errorf("the digest is %s", got)
	}
}
