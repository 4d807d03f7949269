package soak

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"cistern.dev/cistern/internal/wake"
	"cistern.dev/cistern/test/kubelet"
	"cistern.dev/cistern/test/rig"
	"cistern.dev/cistern/test/simulator/secretsmanager"
)

// A judge fails the test when an output is partial, mixed, emptied or older than before.
type judge struct {
	t *testing.T

	mu       sync.Mutex
	keys     map[string][]string
	counts   map[string]int64
	versions int
}

func newJudge(t *testing.T) *judge {
	return &judge{t: t, keys: map[string][]string{}, counts: map[string]int64{}}
}

func (j *judge) expect(output string, moreKeys []string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.keys[output] = slices.Sorted(slices.Values(append([]string{"a", "b"}, moreKeys...)))
}

func (j *judge) see(output string, data map[string][]byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	count, _ := strconv.ParseInt(string(data["a"]), 10, 64)
	switch keys := slices.Sorted(maps.Keys(data)); {
	case j.t.Failed():
	case !slices.Equal(keys, j.keys[output]):
		j.t.Errorf("%s is partial: it has %v of %v", output, keys, j.keys[output])
	case string(data["a"]) != string(data["b"]):
		j.t.Errorf("%s is mixed: %s and %s", output, data["a"], data["b"])
	case count < j.counts[output]:
		j.t.Errorf("%s went back from %d to %d", output, j.counts[output], count)
	}
	if count != j.counts[output] {
		j.counts[output] = count
		j.versions++
	}
}

func (j *judge) checked() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.versions
}

func (j *judge) allAt(count int64) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for output := range j.keys {
		if j.counts[output] != count {
			return fmt.Errorf("%s is at %d, and the store at %d", output, j.counts[output], count)
		}
	}
	return nil
}

func (j *judge) follow(look func()) {
	var following sync.WaitGroup
	j.t.Cleanup(following.Wait)
	following.Go(func() {
		for wake.Sleep(j.t.Context(), 100*time.Millisecond) {
			look()
		}
	})
}

// followSecrets sees every version, but for those written while its watch is broken.
func (j *judge) followSecrets(r *rig.Rig, namespace string) {
	j.follow(func() {
		events, err := r.Cluster.Client.CoreV1().Secrets(namespace).Watch(j.t.Context(), metav1.ListOptions{})
		if err != nil {
			return
		}
		for event := range events.ResultChan() {
			if output, ok := event.Object.(*corev1.Secret); ok && event.Type == watch.Deleted {
				j.see(output.Name, nil)
			} else if ok {
				j.see(output.Name, output.Data)
			}
		}
	})
}

// followVolume reads one set of files at a time, as a careful application does.
func (j *judge) followVolume(pod *kubelet.Pod, moreKeys []string) {
	output, link := "the volume of "+pod.Name, pod.Path("..data")
	j.expect(output, moreKeys)
	j.follow(func() {
		set, _ := os.Readlink(link)
		folder, data := filepath.Join(filepath.Dir(link), set), map[string][]byte{}
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			data[entry.Name()], _ = os.ReadFile(filepath.Join(folder, entry.Name()))
		}
		if still, _ := os.Readlink(link); still == set {
			j.see(output, data)
		}
	})
}

const (
	// budget is less than the replicas would like, in calls a second.
	budget = 9
	window = 10 * time.Second
	// A replica that starts or rejoins has one of its own calls to spare, and for a
	// moment the shares add up to more than the whole.
	allowedCalls = budget * int(window/time.Second) * 4 / 3
)

// A meter times the store's calls, and lets a fault decide about them.
type meter struct {
	decide atomic.Pointer[func(secretsmanager.Call) secretsmanager.Fault]

	mu     sync.Mutex
	recent []time.Time
	peak   int
}

func newMeter(store *secretsmanager.Simulator) *meter {
	m := &meter{}
	store.Inject(func(call secretsmanager.Call) (fault secretsmanager.Fault) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.recent = append(slices.DeleteFunc(m.recent, func(at time.Time) bool { return time.Since(at) > window }), time.Now())
		m.peak = max(m.peak, len(m.recent))
		if decide := m.decide.Load(); decide != nil {
			fault = (*decide)(call)
		}
		return fault
	})
	return m
}

func (m *meter) most() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.peak
}
