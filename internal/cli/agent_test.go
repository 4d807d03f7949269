package cli

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestHubAddressesNeedNoDNS(t *testing.T) {
	env := map[string]string{"MY_CISTERN_SERVICE_HOST": "fd00::1"}
	got, err := hubAddresses([]string{"my-cistern:8443", "10.0.0.1:1"}, func(name string) string { return env[name] })
	if want := []string{"[fd00::1]:8443", "my-cistern:8443", "10.0.0.1:1"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAgentNamesABadFlag(t *testing.T) {
	for _, flag := range []string{"--node=", "--kubelet-dir=kubelet", "--driver-names=../a", "--driver-names=", "--hub=cistern", "--mount-timeout=0"} {
		command := Root()
		command.SetErr(io.Discard)
		command.SetArgs([]string{"agent", "--node=a", "--kubelet-dir=" + t.TempDir(), "--metrics-addr=127.0.0.1:0", flag})
		name, _, _ := strings.Cut(flag, "=")
		if err := command.Execute(); err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s gives %v", flag, err)
		}
	}
}

func TestHubListensOnlyOnceWanted(t *testing.T) {
	c := &controller{log: slog.New(slog.DiscardHandler)}
	c.hub.register(pflag.NewFlagSet("", pflag.ContinueOnError))
	c.hub.addr = "127.0.0.1:0"
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if c.hub.listenWhenWanted(ended, c) != nil {
		t.Fatal("it listens unasked")
	}
	c.hub.want()
	if listener := c.hub.listenWhenWanted(t.Context(), c); listener == nil || listener.Close() != nil {
		t.Fatal("it does not listen")
	}
}
