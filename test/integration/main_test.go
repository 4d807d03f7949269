// Package integration tests real controller processes against a real API server
// and real stores.
package integration

import (
	"testing"

	"cistern.dev/cistern/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
