package engine

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"

	"cistern.dev/cistern/internal/plan"
)

// A digest stands for the data of some files. It stays in memory: it is an unkeyed hash of values.
type digest = [sha256.Size]byte

// digestOf cannot change: the workloads' ledgers hold keyed hashes of what it gives.
func digestOf(files plan.Files) digest {
	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(files.Data)) {
		value := files.Data[key]
		_, _ = fmt.Fprintf(hash, "%q%d:", key, value.Len())
		_, _ = io.WriteString(hash, value.Text())
	}
	return digest(hash.Sum(nil))
}
