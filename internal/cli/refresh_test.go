package cli

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestLimitOfARefreshsWait(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	for timeout, want := range map[string]string{"30m": absent, "30m1ms": "--timeout: give more than none, and at most 30m0s"} {
		command := Root()
		command.SetArgs([]string{"refresh", "bundle/db", "--wait", "--timeout", timeout, "--kubeconfig", absent})
		if err := command.Execute(); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %q", timeout, err, want)
		}
	}
}
