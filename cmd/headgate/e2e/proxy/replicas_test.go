package proxy

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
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
	open := holdFetches(t, mock)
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

func TestDeadBrokerThatIsAlsoASeedIsNamedOnce(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	dead := reservedAddress(t)
	mock.add(2, dead)
	server := startProxy(t, mock.address(1)+","+dead)
	mock.stop(2)
	for range 10 {
		equal(t, "node", dial(t, server.Address()).node(), 1)
	}
	server.WaitForLog("cannot reach a broker", dead)
	mock.add(2, dead)
	server.WaitForLog("broker is reachable again", dead)
	equal(t, "node", dial(t, nodeAddress(server, 2)).node(), 2)
	equal(t, "warnings", len(server.LogLines(`"level":"warn"`)), 1)
}

func TestSeedThatAcceptsAndHangsUpIsAvoided(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2)
	var tried atomic.Int64
	server := startProxy(t, mock.address(1)+","+mock.address(2))
	mock.intercept(func(e *exchange) {
		if e.node == 1 {
			if string(e.ClientID) == clientID {
				tried.Add(1)
			}
			_ = e.conn.Close()
		}
	})
	for range 8 {
		c := dial(t, server.Address())
		c.send(&kmsg.ApiVersionsRequest{})
		_, _ = readFrame(c) // an answer or the end
	}
	// A probe from before the fault may end after the first client, and clear its failure once.
	equal(t, "more than two clients were sent to it", tried.Load() > 2, false)
	server.WaitForLog("cannot reach a broker", mock.address(1))
}

// Brokers that were set up for a plain TCP relay advertise the relay's ports.
func TestBrokerThatAdvertisesTheProxyCausesNoLoop(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 2)
	mock.add(1, reservedAddress(t))
	server := startProxy(t, fmt.Sprintf("1=%s,2=%s", mock.address(1), mock.address(2)), "--max-connections-per-ip=50")
	mock.handle(func(e *exchange) bool {
		e.reply(&kmsg.MetadataResponse{Brokers: []kmsg.MetadataResponseBroker{{NodeID: 1, Host: "localhost", Port: int32(portOf(nodeAddress(server, 1)))}}})
		return true
	})
	mock.stop(1)
	dial(t, nodeAddress(server, 2)).metadata()
	c := dial(t, nodeAddress(server, 1))
	c.send(metadataRequest())
	c.expectEnd()
	server.WaitForLog("cannot reach a broker", "Headgate's own address")
}

func TestListenersComeAndGoWithTheirBrokerPorts(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	kept, passing := harness.FreePorts(t, 3), harness.FreePorts(t, 3)
	one := fmt.Sprintf("upstream=%s\nlistener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT\nlisteners=A://127.0.0.1:%d", mock.address(1), kept)
	server := harness.Start(t, harness.Options{Config: one})
	server.WaitUntilReady()
	staying := dial(t, harness.Loopback(kept+2))
	for range 2 {
		harness.Must(t, server.Reload(fmt.Sprintf("%s,B://127.0.0.1:%d", one, passing)))
		leaving := dial(t, harness.Loopback(passing+2))
		equal(t, "address", leaving.brokers()[1], harness.Loopback(passing+2))
		harness.Must(t, server.Reload(one))
		leaving.expectEnd()
		equal(t, "ports closed", refuses(harness.Loopback(passing)) && refuses(harness.Loopback(passing+2)), true)
		equal(t, "node", staying.node(), 1)
	}
}

func TestBrokerPortsWorkBehindAProxyProtocolBalancer(t *testing.T) {
	t.Parallel()
	server := startProxy(t, newMockCluster(t, 1, 2).address(1), "--proxy-protocol-trusted-addresses=127.0.0.1")
	c := dial(t, nodeAddress(server, 2))
	c.write(append([]byte("PROXY TCP4 192.0.2.1 192.0.2.2 40000 443\r\n"), c.encode(metadataRequest())...))
	equal(t, "node", receive[*kmsg.MetadataResponse](c).ControllerID, 2)
}
