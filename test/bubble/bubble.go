// Package bubble runs tests on testing/synctest's clock.
package bubble

import (
	"runtime"
	"testing"
	"testing/synctest"
)

// Test is synctest.Test on one thread, which the process then stays on. A bubble's
// timers share one context of the race detector, and it crashes when two threads run
// them at once. It finds races on one thread too.
func Test(t *testing.T, test func(*testing.T)) {
	t.Helper()
	runtime.GOMAXPROCS(1)
	synctest.Test(t, test)
}
