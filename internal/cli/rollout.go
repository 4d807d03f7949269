package cli

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"cistern.dev/cistern/internal/sink/rollout"
)

type restartFlags struct {
	enabled bool
	options rollout.Options
}

func (r *restartFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&r.enabled, "restart-workloads", false, "restart the workloads that follow an output when its content changes")
	flags.DurationVar(&r.options.Delay, "restart-delay", 10*time.Second, "how long content must stay the same before a restart")
	flags.IntVar(&r.options.Limit, "restart-limit", 10, "the most rollouts in progress, for all replicas together")
	flags.DurationVar(&r.options.Timeout, "restart-timeout", 15*time.Minute, "how long a restarted workload may take to become ready before restarts halt")
}

// parse returns nil unless restarts are enabled.
func (r *restartFlags) parse(home string) (*rollout.Options, error) {
	switch {
	case r.options.Delay < 0:
		return nil, errors.New("--restart-delay cannot be negative")
	case r.options.Limit < 1:
		return nil, errors.New("--restart-limit must be at least 1; leave out --restart-workloads to restart nothing")
	case r.options.Timeout <= 0:
		return nil, errors.New("--restart-timeout must be positive, such as 15m")
	case !r.enabled:
		return nil, nil
	}
	r.options.Home = home
	return &r.options, nil
}
