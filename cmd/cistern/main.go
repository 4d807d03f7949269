// Cistern delivers secrets to Kubernetes workloads.
package main

import (
	"os"

	"cistern.dev/cistern/internal/cli"
)

func main() { os.Exit(cli.Main()) }
