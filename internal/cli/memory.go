package cli

import (
	"os"
	"runtime/debug"
)

// spareMemory lets the heap grow by half between collections, and not double, unless
// GOGC is set. A process that is idle most of the time holds its memory all the time.
func spareMemory() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
