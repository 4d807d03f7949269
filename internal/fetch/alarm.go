package fetch

import "time"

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
