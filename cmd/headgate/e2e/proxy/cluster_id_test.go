package proxy

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// briefWait keeps short the wait of a client for which there is no broker.
	briefWait = "--upstream-connect-timeout-ms=2s"
	// noRefresh leaves it to clients' connections to notice a change.
	noRefresh = "--upstream-refresh-interval-ms=10m"
)

// waitForReason waits until /readyz fails with all the fragments.
func waitForReason(t *testing.T, server *harness.Server, fragments ...string) {
	t.Helper()
	harness.Eventually(t, "/readyz to fail with "+strings.Join(fragments, ", "), func() bool {
		status, body := server.Get("/readyz")
		for _, fragment := range fragments {
			if !strings.Contains(body, fragment) {
				return false
			}
		}
		return status == http.StatusServiceUnavailable
	})
}

func expectReady(t *testing.T, server *harness.Server) {
	t.Helper()
	if status, body := server.Get("/readyz"); status != http.StatusOK {
		t.Fatalf("/readyz: %d %s", status, body)
	}
}

func produceThrough(t *testing.T, server *harness.Server, connections int) {
	t.Helper()
	for range connections {
		ask[*kmsg.ProduceResponse](dial(t, server.Address()), produceRequest(9, 1, nil))
	}
}

func TestSeedsOfTwoClustersGetNoRecords(t *testing.T) {
	t.Parallel()
	fast, slow := newMockCluster(t, 1), newMockCluster(t, 2)
	var probes atomic.Int64
	fast.intercept(func(e *exchange) {
		if e.Key == wire.Metadata {
			probes.Add(1)
		}
	})
	thaw := slow.freeze(2)
	server := harness.Serve(t, "--upstream", fast.address(1)+","+slow.address(2), "--upstream-connect-timeout-ms=10m", "--upstream-refresh-interval-ms=20")
	early := dial(t, server.Address())
	early.send(produceRequest(9, 1, nil))
	harness.Eventually(t, "the fast seed has long answered", func() bool { return probes.Load() >= 3 })
	equal(t, "records before every seed has answered", fast.produced.Load(), 0)

	thaw()
	both := []string{fast.address(1), fast.id, slow.address(2), slow.id, "--upstream-cluster-id"}
	server.WaitForLog(append(both, `"level":"error"`)...)
	waitForReason(t, server, both...)

	// The loss of one does not make the other the right one.
	slow.stop(2)
	seen := probes.Load()
	harness.Eventually(t, "more probes", func() bool { return probes.Load() >= seen+2 })
	waitForReason(t, server, both...)
	equal(t, "records", fast.produced.Load()+slow.produced.Load(), 0)
	equal(t, "no broker was learnt", refuses(nodeAddress(server, 1)) && refuses(nodeAddress(server, 2)), true)
	equal(t, "errors", len(server.LogLines(`"level":"error"`)), 1)
}

func TestSeedsThatComeToAgreeAreServed(t *testing.T) {
	t.Parallel()
	ours, other, address := newMockCluster(t, 1), newMockCluster(t), reservedAddress(t)
	other.add(2, address)
	server := harness.Serve(t, "--upstream", ours.address(1)+","+address, "--upstream-connect-timeout-ms=10m")
	waitForReason(t, server, ours.id, other.id)
	other.stop(2)
	ours.add(2, address)
	server.WaitUntilReady()
	equal(t, "node", dial(t, nodeAddress(server, 2)).node(), 2)
}

func TestStatedClusterIDChoosesAmongTheSeeds(t *testing.T) {
	t.Parallel()
	ours, other := newMockCluster(t, 1), newMockCluster(t, 2)
	server := startProxy(t, other.address(2)+","+ours.address(1), "--upstream-cluster-id", ours.id)
	server.WaitForLog(`"level":"error"`, other.address(2), other.id, ours.id)
	produceThrough(t, server, 6)
	equal(t, "records in the other cluster", other.produced.Load(), 0)
	equal(t, "its broker was not learnt", refuses(nodeAddress(server, 2)), true)
	expectReady(t, server)

	mistaken := harness.Serve(t, "--upstream", other.address(2), "--upstream-cluster-id", ours.id, briefWait)
	waitForReason(t, mistaken, other.address(2), other.id, ours.id, "--upstream-cluster-id")
	c := dial(t, mistaken.Address())
	c.send(produceRequest(9, 1, nil))
	c.expectEnd()
	equal(t, "records in the other cluster", other.produced.Load(), 0)
}

func TestDeadAndFrozenSeedsDoNotStopTheStart(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2)
	mock.freeze(1)
	server := harness.Serve(t, "--upstream", reservedAddress(t)+","+mock.address(1)+","+mock.address(2))
	equal(t, "the node of a client that came at once", dial(t, server.Address()).node(), 2)
	server.WaitUntilReady()
}

func TestForeignSeedThatComesUpLaterGetsNoRecords(t *testing.T) {
	t.Parallel()
	ours, other, address := newMockCluster(t, 1), newMockCluster(t), reservedAddress(t)
	server := startProxy(t, address+","+ours.address(1))
	other.add(2, address)
	// Another replica may have started while only that one was up.
	waitForReason(t, server, address, other.id, ours.address(1), ours.id)
	produceThrough(t, server, 6)
	equal(t, "records in the other cluster", other.produced.Load(), 0)
	equal(t, "its broker was not learnt", refuses(nodeAddress(server, 2)), true)
	other.stop(2)
	server.WaitUntilReady()
}

func TestProbeFindsAnAddressTakenOverAndGivenBack(t *testing.T) {
	t.Parallel()
	ours, other, address := newMockCluster(t, 1), newMockCluster(t), reservedAddress(t)
	ours.add(2, address)
	server := startProxy(t, ours.address(1)+","+address, "--upstream-refresh-interval-ms=50")
	ours.stop(2)
	other.add(7, address)
	server.WaitForLog(`"level":"error"`, address, other.id, ours.id)
	produceThrough(t, server, 6)
	equal(t, "records in the other cluster", other.produced.Load(), 0)
	equal(t, "its broker was not learnt", refuses(nodeAddress(server, 7)), true)
	waitForPort(t, nodeAddress(server, 2), false)
	expectReady(t, server) // it is one lost broker of two

	other.stop(7)
	ours.add(2, address)
	server.WaitForLog("belongs to the cluster again", address)
	waitForPort(t, nodeAddress(server, 2), true)
	equal(t, "node", dial(t, nodeAddress(server, 2)).node(), 2)
	equal(t, "errors", len(server.LogLines(`"level":"error"`, other.id)), 1)
}

func TestClusterCreatedAnewNeedsARestart(t *testing.T) {
	t.Parallel()
	old, created, address := newMockCluster(t), newMockCluster(t), reservedAddress(t)
	old.add(1, address)
	server := startProxy(t, address, "--upstream-refresh-interval-ms=50")
	old.stop(1)
	created.add(1, address)
	waitForReason(t, server, old.id, created.id, "restart Headgate")
	server.Stop()
	server.Restart()
	server.WaitUntilReady()
	equal(t, "cluster", *dial(t, nodeAddress(server, 1)).metadata().ClusterID, created.id)
}
