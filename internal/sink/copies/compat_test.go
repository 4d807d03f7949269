package copies

import (
	"testing"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/plan"
)

func TestACopyOfTheFirstReleaseIsLeftAlone(t *testing.T) {
	stored := &frontend.Object{Spec: []byte(`{"refreshInterval":"1h","target":{"deletionPolicy":"Retain"}}`)}
	stored.Labels, stored.Annotations = map[string]string{"team": "a"}, map[string]string{"note": "b", "cistern.dev/copy-of": "3e591753a3b0f1b6"}
	wanted := &plan.Copies{Spec: []byte(`{"refreshInterval":"1h"}`), Labels: stored.Labels, Annotations: map[string]string{"note": "b"}}
	if !matches(stored, wanted, sourceOf(wanted)) {
		t.Errorf("it would be written again, as a copy of %s", sourceOf(wanted))
	}
	if wanted.Spec = []byte(`{}`); matches(stored, wanted, sourceOf(wanted)) {
		t.Error("it would keep a field that its source has lost")
	}
}
