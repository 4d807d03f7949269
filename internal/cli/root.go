// Package cli is the command line, with one file for each command. It is the
// only package that knows all the others, and wires them together.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command that os.Args names, and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := Root().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "cistern:", err)
		return 1
	}
	return 0
}

// Root returns the command with all its subcommands.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:           "cistern",
		Short:         "Cistern delivers secrets to Kubernetes workloads",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
	})
	root.AddCommand(
		agentCommand(),
		controllerCommand(),
		crdsCommand(),
		versionCommand(),
	)
	return root
}
