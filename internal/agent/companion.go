package agent

import (
	"log/slog"
	"os"
)

// Log names the pod and the volume.
func (v *Volume) Log() *slog.Logger { return v.log }

// Remember keeps a companion's memo in the volume's home, where the pod cannot see
// it and the next agent finds it.
func (v *Volume) Remember(memo []byte) error {
	if err := os.WriteFile(v.home.path("memo.new"), memo, 0o600); err != nil {
		return err
	}
	return os.Rename(v.home.path("memo.new"), v.home.path("memo"))
}

// Recall returns the last memo, or nil.
func (v *Volume) Recall() []byte {
	memo, _ := os.ReadFile(v.home.path("memo")) // there need be none
	return memo
}
