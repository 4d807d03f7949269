package cli

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"cistern.dev/cistern/internal/kube"
)

// logFlags are those of every command that keeps running.
type logFlags struct {
	level, format string
	kubeLevel     uint
}

func (l *logFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&l.level, "log-level", "info", "least severity to log: debug, info, warn or error")
	flags.StringVar(&l.format, "log-format", "json", "json or text")
	flags.UintVar(&l.kubeLevel, "kube-log-level", 0,
		"1 logs each request to the API server, 2 also each watch event, 3 and up the client's inner steps; none a body or a token")
}

// loggers returns Cistern's log and the Kubernetes client's, and sends client-go's to the second.
func (l logFlags) loggers(w io.Writer) (own, client *slog.Logger, err error) {
	var level slog.Level
	if level.UnmarshalText([]byte(l.level)) != nil {
		return nil, nil, fmt.Errorf("--log-level: there is no %q; choose debug, info, warn or error", l.level)
	}
	if l.format != "json" && l.format != "text" {
		return nil, nil, fmt.Errorf("--log-format: there is no %q; choose json or text", l.format)
	}
	logger := func(least slog.Level) *slog.Logger {
		options := &slog.HandlerOptions{Level: least}
		if l.format == "text" {
			return slog.New(slog.NewTextHandler(w, options))
		}
		return slog.New(slog.NewJSONHandler(w, options))
	}
	if l.kubeLevel == 0 {
		klog.SetSlogLogger(logger(slog.LevelError)) // kube tells of client-go's troubles, once each
		return logger(level), logger(max(level, slog.LevelInfo)), nil
	}
	client = logger(-slog.Level(min(l.kubeLevel, uint(-kube.LevelDeepest))))
	klog.SetSlogLogger(client)
	return logger(level), client, nil
}
