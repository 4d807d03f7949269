// Package fetch owns all traffic to stores. Values are polled, consumers are
// not: a consumer is answered from memory, and woken when an answer changes.
//
// A Consumer holds items, which are values and listings. The items of one
// identity belong to a session, which logs in and polls them in rounds. The
// sessions of one vault or account share a quota, which paces their calls.
// One lock guards it all, and no call is made under it.
package fetch

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"cistern.dev/cistern/internal/access"
	"cistern.dev/cistern/internal/store"
)

// Config is what a Fetcher needs. Its zero value works for stores that need no tokens.
type Config struct {
	// Env goes to each backend. Its Dial, if nil, is the one of the backend's Grant.
	Env     store.Env
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// A Fetcher reads each value once, however many consume it.
type Fetcher struct {
	config  Config
	metrics metrics
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.Mutex
	sessions map[access.Identity]*session
	quotas   map[string]*quota
	replicas int
}

// New returns a Fetcher that works until Close.
func New(config Config) *Fetcher {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	f := &Fetcher{config: config, sessions: map[access.Identity]*session{}, quotas: map[string]*quota{}, replicas: 1}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.metrics = newMetrics(f)
	return f
}

// SetReplicas gives this Fetcher an equal share of each budget.
func (f *Fetcher) SetReplicas(replicas int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.replicas = max(1, replicas)
	for _, q := range f.quotas {
		q.retune()
	}
}

// Close ends all calls, and waits for them.
func (f *Fetcher) Close() {
	f.mu.Lock()
	f.cancel()
	for _, s := range f.sessions {
		s.close()
	}
	f.mu.Unlock()
	f.running.Wait()
}

// An alarm runs a function under the Fetcher's lock, unless it is stopped or set
// again first. Its timer is never due already, which under synctest can crash the
// race detector.
type alarm struct{ timer *time.Timer }

func (a *alarm) set(f *Fetcher, after time.Duration, ring func()) {
	a.stop()
	var timer *time.Timer
	timer = time.AfterFunc(max(after, time.Nanosecond), func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if a.timer == timer && f.ctx.Err() == nil {
			a.timer = nil
			ring()
		}
	})
	a.timer = timer
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
	}
}

func (a *alarm) isSet() bool { return a.timer != nil }

// A tally counts how many want each of a few settings.
type tally[T comparable] []counted[T]

type counted[T comparable] struct {
	setting T
	count   int
}

// add reports whether a setting came or went.
func (t *tally[T]) add(setting T, delta int) bool {
	for i := range *t {
		if entry := &(*t)[i]; entry.setting == setting {
			if entry.count += delta; entry.count > 0 {
				return false
			}
			*t = append((*t)[:i], (*t)[i+1:]...)
			return true
		}
	}
	*t = append(*t, counted[T]{setting, delta})
	return true
}
