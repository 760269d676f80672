package proxy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestNotReadyWhileTheOnlyBrokerAdvertisesADeadPort(t *testing.T) {
	t.Parallel()
	dead := reservedAddress(t)
	broker := harness.Serve(t, "--node-id=1", "--advertised-listeners=PLAINTEXT://"+dead).Address()
	server := harness.Serve(t, "--upstream", broker)
	waitForReason(t, server, dead, "refused", "advertised.listeners")
	server.WaitForLog(`"level":"error"`, dead, "advertised.listeners")

	declared := startProxy(t, "1="+broker) // the remedy that the message gives
	equal(t, "brokers", len(dial(t, nodeAddress(declared, 1)).brokers()), 1)
	equal(t, "lines about the unused address", len(declared.LogLines(dead)), 0)
}

func TestNotReadyWhileTheOnlyBrokerAdvertisesHeadgate(t *testing.T) {
	t.Parallel()
	port := harness.FreePorts(t, 8)
	broker := harness.Serve(t, "--node-id=1", fmt.Sprint("--advertised-listeners=PLAINTEXT://localhost:", port)).Address()
	server := harness.Serve(t, "--upstream", broker, "--listeners=PLAINTEXT://"+harness.Loopback(port))
	waitForReason(t, server, "Headgate's own address")
	equal(t, "addresses taken from its own answers", len(server.LogLines("broker moved")), 0)
}

func TestReadyUntilTheLastBrokerIsGone(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t)
	addresses := []string{reservedAddress(t), reservedAddress(t), reservedAddress(t)}
	for node, address := range addresses {
		mock.add(int32(node), address)
	}
	server := startProxy(t, addresses[0], "--upstream-refresh-interval-ms=200")
	for node, address := range addresses[:2] {
		mock.stop(int32(node))
		server.WaitForLog("cannot reach a broker", address)
		expectReady(t, server)
	}
	mock.stop(2)
	waitForReason(t, server, addresses...)
}

func TestNoClientBootstrapsFromAFrozenSeed(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2, 3)
	server := startProxy(t, strings.Join([]string{mock.address(1), mock.address(2), mock.address(3)}, ","), briefWait, "--upstream-refresh-interval-ms=200")
	thaw := mock.freeze(2)
	server.WaitForLog(`"level":"warn"`, "cannot reach a broker", mock.address(2))
	bootstrap := func() int32 {
		c := dial(t, server.Address())
		defer func() { _ = c.Close() }()
		ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{})
		return c.node()
	}
	for range 9 {
		equal(t, "served by the frozen seed", bootstrap() == 2, false)
	}
	harness.Eventually(t, "no client's request waits there", func() bool { return mock.open.Load() == 0 })
	expectReady(t, server)

	thaw()
	server.WaitForLog("broker is reachable again", mock.address(2))
	harness.Eventually(t, "it takes its turn again", func() bool { return bootstrap() == 2 })
	equal(t, "warnings", len(server.LogLines("cannot reach a broker", mock.address(2))), 1)
}

func TestDeadPortThatOnlyClientsCanNameFailsReadinessForOneInterval(t *testing.T) {
	t.Parallel()
	dead := reservedAddress(t)
	broker := startGuardedBroker(t, "--advertised-listeners=SASL_PLAINTEXT://"+dead)
	bootstrapped := func(refresh string) *harness.Server {
		server := startProxy(t, broker, refresh)
		c := dial(t, server.Address())
		equal(t, "accepted", c.logIn(1, "PLAIN", user, password), true)
		c.metadata()
		return server
	}
	waitForReason(t, bootstrapped(noRefresh), dead, "advertised.listeners")
	bootstrapped("--upstream-refresh-interval-ms=200").WaitUntilReady()
}
