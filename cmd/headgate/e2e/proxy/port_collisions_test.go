package proxy

import (
	"net"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestPortsThatWouldCollideAreRefusedBeforeTheStart(t *testing.T) {
	t.Parallel()
	port := harness.FreePorts(t, 8)
	first, next := harness.Loopback(port), harness.Loopback(port+1)
	const protocols = " --listener-security-protocol-map=A:PLAINTEXT,B:PLAINTEXT"
	for arguments, other := range map[string]string{
		"--listeners=A://" + first + ",B://" + next + protocols: "listener B",
	} {
		flags := strings.Fields("--upstream=" + reservedAddress(t) + " " + arguments)
		result := harness.Run(t, append([]string{"config", "check"}, flags...)...)
		equal(t, arguments+" is refused", result.ExitCode != 0, true)
		harness.ExpectText(t, result.Stderr, "is wanted for both", "of listener A", other)
		server := harness.Launch(t, harness.Options{Arguments: flags})
		equal(t, arguments+" stops the start", server.Wait() != 0, true)
		server.WaitForLog("is wanted for both", other)
	}
}

func TestTakenPortIsNotRetriedForEachResponse(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	first := harness.FreePorts(t, 8)
	squatter, err := net.Listen("tcp", harness.Loopback(first+2))
	harness.Must(t, err)
	server := harness.Serve(t, "--listeners=PLAINTEXT://"+harness.Loopback(first), "--upstream", mock.address(1), noRefresh)
	waitForReason(t, server, "node 1", "--broker-port-base")
	harness.Must(t, squatter.Close())
	equal(t, "brokers before the next refresh", len(dial(t, server.Address()).brokers()), 0)
}
