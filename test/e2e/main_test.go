//go:build e2e && linux

// Package e2e installs the chart with Helm, and looks at Cistern from inside real
// pods. `make e2e` builds the images that it needs, and runs it.
package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"cistern.dev/cistern/test/node"
	"cistern.dev/cistern/test/programs"
)

// kubeconfig is never the user's usual one: the tests install and delete.
var kubeconfig = os.Getenv("E2E_KUBECONFIG")

func TestMain(m *testing.M) {
	if kubeconfig != "" {
		os.Exit(m.Run())
	}
	os.Exit(node.Isolate(func() int {
		images, _ := filepath.Glob(filepath.Join(programs.Root(), "bin", "e2e", "*.tar"))
		if len(images) == 0 {
			fmt.Println("there are no images: run `make e2e`")
			return 1
		}
		began := time.Now()
		own, err := node.Start(images...)
		if err != nil {
			fmt.Println(err)
			return 1
		}
		fmt.Printf("the node is ready after %.0f s\n", time.Since(began).Seconds())
		kubeconfig = node.Kubeconfig
		code := m.Run()
		if code != 0 {
			fmt.Print(own.Logs(10))
		}
		return code
	}))
}
