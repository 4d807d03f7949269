package rollout

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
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

func TestLimitOfTheWaitForChangesToSettle(t *testing.T) {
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

func TestLimitOfARolloutsTime(t *testing.T) {
	const timeout = 15 * time.Minute
	now := time.Unix(1e9, 0)
	for age, overdue := range map[time.Duration]bool{timeout - 1: false, timeout: true, 1 - timeout: false, -timeout: true} {
		if (&rolling{Since: now.Add(-age)}).overdue(now, timeout) != overdue {
			t.Errorf("%v after its start, want overdue to be %v", age, overdue)
		}
	}
	if forged := readLedger(withLedger(`{"rolling":{"since":"9999-01-01T00:00:00Z"}}`)); !forged.Rolling.overdue(now, timeout) {
		t.Error("a ledger that was edited holds its place for good")
	}
}

func TestLimitOfOriginsThatAHaltGoesBy(t *testing.T) {
	k := key("key")
	reading := func(source string, count int) (output Output) {
		for i := range count {
			output.Origins = append(output.Origins, fmt.Sprint(i))
		}
		output.Source, output.UID = source, types.UID(source)
		return output
	}
	for count, want := range map[int]int{254: 255, 255: 256, 256: 256, 2000: 256} {
		failed, waiting := &record{}, &due{cause: k.cause(reading("b", count))}
		halted := halts{}
		for _, origin := range k.cause(reading("a", count)).Origins {
			halted[origin] = failed
		}
		if len(halted) != want || halted.culprit(waiting) != failed {
			t.Errorf("of %d origins %d are kept, or the same values are not halted", count, len(halted))
		}
	}
}

func TestEverySourceOfARestartIsKept(t *testing.T) {
	var l ledger
	for i := range maxOrigins + 1 {
		l = l.owing(cause{Sources: []string{fmt.Sprintf("%04d", i)}}, time.Now())
	}
	for i := range maxOrigins {
		l = l.without(fmt.Sprintf("%04d", i))
	}
	if l.Due == nil {
		t.Error("the last source has lost its restart")
	}
}

// Anyone who may edit a workload can write its ledger. Whatever it holds, a change
// that is noted there is due after it has been stored, and starts once.
func FuzzLedger(f *testing.F) {
	for _, seed := range []string{
		ledgerV1, "", "null", `{"seen":{"a":null},"due":{},"rolling":{}}`, `{"due":{"for":7}}`,
		`{"due":{"first":"2026-01-02T03:04:05+24:00"}}`, `{"rolling":{"since":"0000-01-01T00:00:00+01:00"}}`,
	} {
		f.Add(seed)
	}
	now, content, why := time.Unix(1e9, 0), fingerprint{"epoch", "mac"}, cause{Sources: []string{"db"}}
	stored := func(l ledger) ledger { return readLedger(withLedger(*l.text())) }
	f.Fuzz(func(t *testing.T, text string) {
		noted := stored(readLedger(withLedger(text)).owing(why, now).seeing("db", content))
		if noted.Seen["db"] != content || noted.Due == nil || !slices.Contains(noted.Due.Sources, "db") || !noted.Due.settled(now.Add(time.Second), time.Second) {
			t.Fatalf("the change is lost: %+v", noted)
		}
		if started := stored(noted.starting(now)); started.Due != nil || !started.inProgress() || started.failed() != noted.failed() || len(started.Rolling.Origins) > maxOrigins {
			t.Errorf("it starts as %s", *started.text())
		}
	})
}
