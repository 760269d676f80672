package proxy

import (
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func waitForPort(t *testing.T, address string, open bool) {
	t.Helper()
	harness.Eventually(t, address+" to open or close", func() bool { return refuses(address) != open })
}

func TestPortRefusesWhileItsBrokerDoes(t *testing.T) {
	t.Parallel()
	mock, address := newMockCluster(t, 1), reservedAddress(t)
	mock.add(2, address)
	server := startProxy(t, mock.address(1), noRefresh)
	port := nodeAddress(server, 2)
	kill := func() {
		first := dial(t, port)
		equal(t, "node", dial(t, port).node(), 2)
		mock.stop(2)
		first.send(metadataRequest())
		first.expectEnd()
		waitForPort(t, port, false)
	}

	kill()
	expectReady(t, server)
	mock.add(2, address)
	waitForPort(t, port, true)

	kill()
	mock.add(2, "127.0.0.1:0")
	equal(t, "the address after a move", dial(t, server.Address()).brokers()[2], port)
	equal(t, "node", dial(t, port).node(), 2)
}

func TestBrokerThatIsDownStaysInMetadata(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2)
	harness.Must(t, mock.broker(2).listener.Close()) // Kafka lists a dead broker until its session expires
	server := startProxy(t, mock.address(1))
	waitForPort(t, nodeAddress(server, 2), false)
	equal(t, "address", dial(t, server.Address()).brokers()[2], nodeAddress(server, 2))
}

func TestRefusedLoginOfHeadgatesOwnClosesNoPort(t *testing.T) {
	t.Parallel()
	server := harness.Serve(t, "--upstream=1="+startGuardedBroker(t), credentialsFlag(t, "wrong"))
	server.WaitForLog("cannot reach the Kafka cluster")
	c := dial(t, nodeAddress(server, 1))
	equal(t, "accepted", c.logIn(1, "PLAIN", user, password), true)
	equal(t, "brokers", len(c.brokers()), 1)
}
