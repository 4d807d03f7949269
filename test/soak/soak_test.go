// Package soak runs three replicas and two agents through seeded faults, while
// values rotate, and checks every version of every output.
package soak

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"cistern.dev/cistern/internal/wake"
	"cistern.dev/cistern/test/rig"
)

var (
	length = flag.Duration("soak.for", 0, "how long faults go on; each kind strikes once at least")
	seed   = flag.Uint64("soak.seed", 1, "decides the faults, their order and their lengths")
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestSoak(t *testing.T) {
	w := newWorld(t)
	w.converge()
	before := w.footprint()

	rotation, endRotation := context.WithCancel(t.Context())
	var rotating sync.WaitGroup
	defer rotating.Wait()
	defer endRotation()
	rotating.Go(func() {
		for wake.Sleep(rotation, 250*time.Millisecond) {
			w.rotate()
		}
	})

	random, struck := rand.New(rand.NewPCG(*seed, 0)), 0
	for end := time.Now().Add(*length); !t.Failed() && (struck == 0 || time.Now().Before(end)); {
		faults := w.faults(random)
		for _, i := range random.Perm(len(faults)) {
			// A long run has room for faults that outlast a Lease, and for calm between them.
			lasting := time.Second + time.Duration(random.Int64N(int64(min(time.Second+*length/40, 15*time.Second))))
			mend := faults[i]()
			time.Sleep(lasting)
			mend()
			time.Sleep(time.Duration(random.Int64N(int64(lasting))))
			struck++
		}
	}
	endRotation()
	rotating.Wait()
	w.converge()

	after := w.footprint()
	t.Logf("seed %d: %d faults, %d rotations, %d versions of outputs checked; at most %d store calls in %v",
		*seed, struck, w.count.Load(), w.judge.checked(), w.meter.most(), window)
	t.Logf("the replica and the agent that lived through it had %v, and have %v", before, after)
	if most := w.meter.most(); most > allowedCalls {
		t.Errorf("%d store calls in %v, and the budget allows %d", most, window, allowedCalls)
	}
	for i, was := range before {
		// Idle connections and uncollected garbage come and go; a leak grows with the faults.
		if is := after[i]; is.goroutines > was.goroutines+100 || is.descriptors > was.descriptors+40 || is.heapMB > 2*was.heapMB+16 {
			t.Errorf("a process grew from %v to %v", was, is)
		}
	}
}

type footprint struct{ goroutines, descriptors, heapMB float64 }

func (f footprint) String() string {
	return fmt.Sprintf("(%.0f goroutines, %.0f descriptors, %.0f MB of heap)", f.goroutines, f.descriptors, f.heapMB)
}

func (w *world) footprint() (footprints []footprint) {
	for _, p := range []*rig.Process{w.replicas[0], w.nodes[0].Agent} {
		footprints = append(footprints, footprint{p.Metric("go_goroutines"), p.Metric("process_open_fds"), p.Metric("go_memstats_next_gc_bytes") / (1 << 20)})
	}
	return footprints
}
