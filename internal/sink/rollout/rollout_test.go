package rollout

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
)

func TestProgress(t *testing.T) {
	judges := map[string]func(*workload) progress{}
	for _, k := range New(Config{}).kinds {
		judges[k.name] = k.judge
	}
	for _, c := range []struct {
		name, kind, spec, status string
		want                     progress
	}{
		{"ready", "Deployment", `"replicas":2`, `"observedGeneration":2,"replicas":2,"updatedReplicas":2,"availableReplicas":2`, complete},
		{"status of the last template", "Deployment", `"replicas":2`, `"observedGeneration":1,"replicas":2,"updatedReplicas":2,"availableReplicas":2`, underWay},
		{"only the old pod is ready", "Deployment", ``, `"observedGeneration":2,"replicas":2,"updatedReplicas":1,"availableReplicas":1`, underWay},
		{"past its deadline", "Deployment", ``, `"observedGeneration":2,"conditions":[{"reason":"ProgressDeadlineExceeded"}]`, givenUp},
		{"past the last template's deadline", "Deployment", ``, `"observedGeneration":1,"conditions":[{"reason":"ProgressDeadlineExceeded"}]`, underWay},
		{"scaled to zero", "Deployment", `"replicas":0`, `"observedGeneration":2`, complete},
		{"paused", "Deployment", `"paused":true`, ``, complete},
		{"one pod to go", "StatefulSet", `"replicas":3`, `"observedGeneration":2,"updatedReplicas":2,"availableReplicas":3`, underWay},
		{"last pod not ready", "StatefulSet", `"replicas":3`, `"observedGeneration":2,"updatedReplicas":3,"availableReplicas":2`, underWay},
		{"down to its partition", "StatefulSet", `"replicas":3,"updateStrategy":{"rollingUpdate":{"partition":2}}`, `"observedGeneration":2,"updatedReplicas":1,"availableReplicas":3`, complete},
		{"waits for deletions", "DaemonSet", `"updateStrategy":{"type":"OnDelete"}`, `"desiredNumberScheduled":3`, complete},
		{"one node to go", "DaemonSet", ``, `"observedGeneration":2,"desiredNumberScheduled":3,"updatedNumberScheduled":2,"numberAvailable":3`, underWay},
		{"on all nodes", "DaemonSet", ``, `"observedGeneration":2,"desiredNumberScheduled":3,"updatedNumberScheduled":3,"numberAvailable":3`, complete},
		{"healthy", "Rollout", ``, `"observedGeneration":"2","phase":"Healthy"`, complete},
		{"healthy before", "Rollout", ``, `"observedGeneration":"1","phase":"Healthy"`, underWay},
		{"aborted", "Rollout", ``, `"observedGeneration":"2","phase":"Degraded"`, givenUp},
		{"malformed", "Rollout", `"replicas":"many","template":[]`, `"observedGeneration":{},"phase":7`, underWay},
	} {
		var w *workload
		if err := json.Unmarshal([]byte(`{"metadata":{"generation":2},"spec":{`+c.spec+`},"status":{`+c.status+`}}`), &w); err != nil {
			t.Fatalf("%s, %s: %v", c.kind, c.name, err)
		}
		if got := w.progress(judges[c.kind]); got != c.want {
			t.Errorf("%s, %s: progress %d, want %d", c.kind, c.name, got, c.want)
		}
	}
}

func TestChangesSettle(t *testing.T) {
	const delay = 10 * time.Second
	start, why := time.Unix(1e9, 0), cause{Sources: []string{"SecretBundle/db"}}
	l := ledger{}.owing(why, start).owing(why, start.Add(9*time.Second))
	if l.Due.settled(start.Add(18*time.Second), delay) || !l.Due.settled(start.Add(19*time.Second), delay) {
		t.Error("the delay does not run from the last change")
	}
	l = l.owing(why, start.Add(58*time.Second))
	if l.Due.settled(start.Add(59*time.Second), delay) || !l.Due.settled(start.Add(60*time.Second), delay) {
		t.Error("content that keeps changing does not get its restart after six delays")
	}
}

func TestASourceThatIsNoLongerFollowedTakesOnlyItsOwnRestart(t *testing.T) {
	l := ledger{}.owing(cause{Sources: []string{"a"}}, time.Now()).owing(cause{Sources: []string{"b"}}, time.Now())
	if left := l.without("a"); !slices.Equal(left.Due.Sources, []string{"b"}) || left.without("b").text() != nil {
		t.Errorf("left %s", *left.text())
	}
}

func TestFingerprintsCompareOnlyWithinOneKeyAndObject(t *testing.T) {
	old, changed := Output{UID: "1"}, Output{UID: "1", Digest: [32]byte{1}}
	first := key("first").fingerprint(old)
	if !first.differs(key("first").fingerprint(changed)) || first.differs(key("first").fingerprint(old)) {
		t.Error("a fingerprint does not follow the content")
	}
	for _, other := range []fingerprint{key("second").fingerprint(old), key("first").fingerprint(Output{UID: "2"})} {
		if first.differs(other) || first.MAC == other.MAC {
			t.Errorf("%v passes for a change of %v, or shows that the content is the same", other, first)
		}
	}
}
