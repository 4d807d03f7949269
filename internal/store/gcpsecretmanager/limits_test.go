// The race detector takes seconds over answers of this size.
//go:build !race

package gcpsecretmanager_test

import (
	"strings"
	"testing"

	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/test/contract"
)

func TestLimitsOfANameAndAnAnswer(t *testing.T) {
	service, config, env := start(t)
	longest := strings.Repeat("a", 255)
	service.Put(longest, []byte("value"), nil)
	service.Put("largest", make([]byte, 16<<20-100), nil) // the answer holds its name too
	service.Put("larger", make([]byte, 16<<20), nil)
	r := contract.Open(t, config, env)
	contract.Reads(t, r, store.Ref{Name: longest}, "value")
	_, err := r.Read(t.Context(), store.Ref{Name: longest + "a"})
	contract.Fails(t, err, store.Invalid, "up to 255")
	_, err = r.Read(t.Context(), store.Ref{Name: "largest"})
	check(t, err)
	_, err = r.Read(t.Context(), store.Ref{Name: "larger"})
	contract.Fails(t, err, store.Unavailable, "over 16 MiB")
}
