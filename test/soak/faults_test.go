package soak

import (
	"math/rand/v2"
	"net/http"
	"syscall"

	"cistern.dev/cistern/test/rig"
	"cistern.dev/cistern/test/simulator/secretsmanager"
)

// A fault strikes, and returns what ends it.
type fault func() (mend func())

// faults spare the first replica and the first agent from being killed, so that
// a leak has time to show in them.
func (w *world) faults(random *rand.Rand) []fault {
	return []fault{
		func() func() {
			i := 1 + random.IntN(len(w.replicas)-1)
			w.replicas[i].Kill()
			return func() { w.replace(i) }
		},
		func() func() {
			i := 1 + random.IntN(len(w.replicas)-1)
			w.replicas[i].Stop()
			return func() { w.replace(i) }
		},
		func() func() {
			paused := w.replicas[random.IntN(len(w.replicas))]
			paused.Signal(syscall.SIGSTOP)
			return func() { paused.Signal(syscall.SIGCONT) }
		},
		func() func() {
			w.nodes[1].Agent.Kill()
			return w.nodes[1].StartAgent
		},
		func() func() {
			rig.Check(w.T, w.Cluster.Restart())
			return func() {}
		},
		func() func() {
			chance := rand.New(rand.NewPCG(random.Uint64(), 0))
			w.Proxy.Fail(func(rig.Request) int {
				return []int{0, 0, 0, http.StatusUnauthorized, http.StatusTooManyRequests, http.StatusInternalServerError}[chance.IntN(6)]
			})
			return func() {
				w.Proxy.Fail(nil)
				w.Proxy.Take()
			}
		},
		w.storeFault(func(secretsmanager.Call) secretsmanager.Fault { return secretsmanager.Throttling }),
		w.storeFault(func(secretsmanager.Call) secretsmanager.Fault { return secretsmanager.Hang }),
		w.storeFault(func(call secretsmanager.Call) (fault secretsmanager.Fault) {
			if call.NextToken != "" {
				fault = secretsmanager.InternalError
			}
			return fault
		}),
		// Listings then stay short until this strikes again, through the other faults.
		func() func() {
			w.aws.Hide(w.members[random.IntN(members+1):]...)
			return func() {}
		},
	}
}

func (w *world) storeFault(decide func(secretsmanager.Call) secretsmanager.Fault) fault {
	return func() func() {
		w.meter.decide.Store(&decide)
		return func() { w.meter.decide.Store(nil) }
	}
}

func (w *world) replace(i int) {
	w.replicas[i] = w.Hub(flags...)
	var endpoints []string
	for _, replica := range w.replicas {
		endpoints = append(endpoints, replica.Address("agent-addr"))
	}
	w.Service.Set(endpoints...)
}
