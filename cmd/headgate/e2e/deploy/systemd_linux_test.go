//go:build interop

package deploy

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestSystemdAcceptsTheUnitAndFindsItHardened(t *testing.T) {
	analyze := program(t, "systemd-analyze", "systemd")
	// systemd wants the programs to exist. Where procps is not installed, kill does not.
	text := localize(t, shipped(t, "deploy/headgate.service"), "/usr/local/bin/headgate", harness.Binary(t), "/bin/kill", harness.Binary(t))
	unit := harness.WriteFile(t, "headgate.service", text)

	socket := filepath.Join(filepath.Dir(unit), "headgate.socket")
	harness.Must(t, os.WriteFile(socket, []byte(shipped(t, "deploy/headgate.socket")), 0o600))

	// A misspelt directive is only a warning, unless --recursive-errors is given.
	run(t, "", nil, analyze, "verify", "--recursive-errors=no", unit, socket)
	// The threshold is in tenths. A unit with no hardening scores 9.6, and a server cannot reach 0.
	run(t, "", nil, analyze, "security", "--offline=true", "--threshold=15", unit)
}
