package network

import (
	"net/http"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// The full disk is a limit on the size of the server's files, which needs no privileges.
func TestTheServerIsNotReadyWhileNoWriteCanSucceed(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t)
	produce := harness.Command{Arguments: []string{"produce", "-b", server.Address(), "-t", "orders"}, Stdin: "tea\n"}
	if result := produce.Run(t); result.ExitCode != 0 {
		t.Fatal(result.Stderr)
	}

	var unlimited unix.Rlimit
	harness.Must(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, nil, &unlimited))
	harness.Must(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 1, Max: unlimited.Max}, nil))
	metadata(t, dial(t, server.Address()), "another") // a write that fails
	harness.Eventually(t, "/readyz to fail", func() bool {
		status, _ := server.Get("/readyz")
		return status == http.StatusServiceUnavailable
	})

	// A balancer sends no client now, so the server must find out by itself.
	harness.Must(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unlimited, nil))
	server.WaitUntilReady()
	if result := produce.Run(t); result.ExitCode != 0 {
		t.Fatal(result.Stderr)
	}
}
