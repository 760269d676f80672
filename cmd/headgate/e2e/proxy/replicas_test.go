package proxy

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func TestBrokerPortsWorkAfterARestartWithoutBootstrapping(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2, 3)
	server := startProxy(t, mock.address(1))
	remembered := dial(t, server.Address()).brokers()
	equal(t, "brokers", len(remembered), 3)
	server.Kill()
	server.Restart()
	server.WaitUntilReady()
	for node, address := range remembered {
		equal(t, "node", dial(t, address).node(), node)
	}
}

func TestColdReplicaServesWhatAnotherAdvertised(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 3, 1, 2)
	const balancer = "--advertised-listeners=PLAINTEXT://balancer.example.com:9092"
	warm, cold := startProxy(t, mock.address(1), balancer), startProxy(t, mock.address(3), balancer)
	brokers := dial(t, warm.Address()).metadata().Brokers
	equal(t, "brokers", len(brokers), 3)
	for _, broker := range brokers {
		// The balancer maps its ports onto each replica's, one to one.
		equal(t, "node", dial(t, harness.Loopback(portOf(cold.Address())+int(broker.Port)-9092)).node(), broker.NodeID)
	}
}

func TestOldConnectionClosesOnlyWithNothingInFlight(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	wait, open := newGate(t)
	mock.handle(func(e *exchange) bool {
		if e.Key == wire.Fetch {
			wait()
		}
		return false
	})
	server := startProxy(t, mock.address(1), "--connections-max-age-ms=1000")
	busy := dial(t, server.Address())
	busy.send(fetchRequest())
	// Two lifetimes in a row outlast the first connection's, whatever the jitter.
	dial(t, server.Address()).expectEnd()
	dial(t, server.Address()).expectEnd()
	open()
	receive[*kmsg.FetchResponse](busy)
	busy.expectEnd()
}

func TestDeadSeedIsSkippedWithinOneConnection(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 3)
	mock.add(1, reservedAddress(t))
	mock.add(2, reservedAddress(t))
	server := startProxy(t, fmt.Sprintf("%s,%s,%s", mock.address(1), mock.address(2), mock.address(3)))
	mock.stop(1)
	mock.stop(2)
	for range 6 {
		equal(t, "node", dial(t, server.Address()).node(), 3)
	}
}

func TestBootstrapOutlivesEverySeed(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 2)
	mock.add(1, reservedAddress(t))
	server := startProxy(t, mock.address(1))
	mock.stop(1)
	equal(t, "node", dial(t, server.Address()).node(), 2)
	server.WaitForLog("cannot reach a broker")
}

func TestUnreachableClusterIsOneLogLineAndRecovers(t *testing.T) {
	t.Parallel()
	address := reservedAddress(t)
	server := harness.Serve(t, "--upstream", address)
	server.WaitForLog("cannot reach the Kafka cluster", address, "refused")
	for range 20 {
		c := dial(t, server.Address())
		c.send(metadataRequest())
		c.expectEnd()
	}
	status, _ := server.Get("/readyz")
	equal(t, "readiness", status, 503)

	newMockCluster(t).add(1, address)
	server.WaitUntilReady()
	equal(t, "node", dial(t, nodeAddress(server, 1)).node(), 1)
	equal(t, "warnings and errors", len(server.LogLines(`"level":"error"`))+len(server.LogLines(`"level":"warn"`)), 1)
}
