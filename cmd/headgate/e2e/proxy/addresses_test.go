package proxy

import (
	"bytes"
	"fmt"
	"net"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// endpoint is a mock broker's own host and port, as a response would give them.
func (c *mockCluster) endpoint(node int32) (string, int32) {
	return "127.0.0.1", int32(c.broker(node).address.Port())
}

func TestLeaderHintsNameOnlyTheProxy(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2)
	host, port := mock.endpoint(2)
	mock.handle(func(e *exchange) bool {
		switch e.Key {
		case wire.Produce:
			e.reply(&kmsg.ProduceResponse{Brokers: []kmsg.ProduceResponseBroker{{NodeID: 2, Host: host, Port: port}}})
		case wire.Fetch:
			e.reply(&kmsg.FetchResponse{Brokers: []kmsg.FetchResponseBroker{{NodeID: 2, Host: host, Port: port}}})
		case wire.ShareFetch:
			e.reply(&kmsg.ShareFetchResponse{NodeEndpoints: []kmsg.ShareFetchResponseNodeEndpoint{{NodeID: 2, Host: host, Port: port}}})
		case wire.ShareAcknowledge:
			e.reply(&kmsg.ShareAcknowledgeResponse{NodeEndpoints: []kmsg.ShareAcknowledgeResponseNodeEndpoint{{NodeID: 2, Host: host, Port: port}}})
		default:
			return false
		}
		return true
	})
	server := startProxy(t, mock.address(1))
	c, want := dial(t, nodeAddress(server, 1)), nodeAddress(server, 2)

	for version := int16(10); version <= 13; version++ {
		hint := ask[*kmsg.ProduceResponse](c, produceRequest(version, 1, nil)).Brokers[0]
		equal(t, "Produce hint", join(hint.Host, hint.Port), want)
	}
	fetch := ask[*kmsg.FetchResponse](c, fetchRequest()).Brokers[0]
	equal(t, "Fetch hint", join(fetch.Host, fetch.Port), want)
	share := ask[*kmsg.ShareFetchResponse](c, &kmsg.ShareFetchRequest{Version: 1}).NodeEndpoints[0]
	equal(t, "ShareFetch hint", join(share.Host, share.Port), want)
	acknowledged := ask[*kmsg.ShareAcknowledgeResponse](c, &kmsg.ShareAcknowledgeRequest{Version: 1}).NodeEndpoints[0]
	equal(t, "ShareAcknowledge hint", join(acknowledged.Host, acknowledged.Port), want)
}

func TestHintsBehindMegabytesOfRecordsAreRemoved(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2)
	host, port := mock.endpoint(2)
	first, second := noise(3<<20), noise(2<<20+1)
	mock.handle(func(e *exchange) bool {
		switch e.Key {
		case wire.Fetch:
			response := fetchResponse(first, nil, second)
			response.Brokers = []kmsg.FetchResponseBroker{{NodeID: 2, Host: host, Port: port}}
			e.reply(response)
		case wire.ShareFetch:
			e.reply(&kmsg.ShareFetchResponse{
				Topics:        []kmsg.ShareFetchResponseTopic{{Partitions: []kmsg.ShareFetchResponseTopicPartition{{Records: first}}}},
				NodeEndpoints: []kmsg.ShareFetchResponseNodeEndpoint{{NodeID: 2, Host: host, Port: port}},
			})
		default:
			return false
		}
		return true
	})
	server := startProxy(t, mock.address(1))
	c := dial(t, nodeAddress(server, 1))
	c.send(fetchRequest(), &kmsg.ShareFetchRequest{Version: 1}, metadataRequest())

	fetch := receive[*kmsg.FetchResponse](c)
	partitions := fetch.Topics[0].Partitions
	equal(t, "records intact", bytes.Equal(partitions[0].RecordBatches, first) && bytes.Equal(partitions[2].RecordBatches, second), true)
	equal(t, "Fetch hints", len(fetch.Brokers), 0)
	share := receive[*kmsg.ShareFetchResponse](c)
	equal(t, "shared records intact", bytes.Equal(share.Topics[0].Partitions[0].Records, first), true)
	equal(t, "ShareFetch hints", len(share.NodeEndpoints), 0)
	equal(t, "the frame that follows", receive[*kmsg.MetadataResponse](c).ControllerID, 1)
	equal(t, "metric", server.Metric(hintsRemovedMetric), 2)
}

const hintsRemovedMetric = "headgate_proxy_hints_removed_total"

func TestEveryDescriptionOfTheClusterAgrees(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2)
	host, port := mock.endpoint(2)
	mock.handle(func(e *exchange) bool {
		switch e.Key {
		case wire.DescribeCluster:
			e.reply(&kmsg.DescribeClusterResponse{EndpointType: 1, Brokers: []kmsg.DescribeClusterResponseBroker{{NodeID: 2, Host: host, Port: port}}})
		case wire.FindCoordinator:
			e.reply(&kmsg.FindCoordinatorResponse{Coordinators: []kmsg.FindCoordinatorResponseCoordinator{
				{NodeID: 2, Host: host, Port: port}, {NodeID: -1, Port: -1, ErrorCode: 15},
			}})
		case wire.DescribeQuorum:
			e.reply(&kmsg.DescribeQuorumResponse{Nodes: []kmsg.DescribeQuorumResponseNode{
				{NodeID: 9, Listeners: []kmsg.DescribeQuorumResponseNodeListener{{Name: "CONTROLLER", Host: host, Port: 9093}}},
			}})
		default:
			return false
		}
		return true
	})
	server := startProxy(t, mock.address(1))
	c, want := dial(t, server.Address()), nodeAddress(server, 2)

	equal(t, "Metadata", c.brokers()[2], want)
	described := ask[*kmsg.DescribeClusterResponse](c, &kmsg.DescribeClusterRequest{Version: 2, EndpointType: 1}).Brokers[0]
	equal(t, "DescribeCluster", join(described.Host, described.Port), want)
	found := ask[*kmsg.FindCoordinatorResponse](c, &kmsg.FindCoordinatorRequest{Version: 4}).Coordinators
	equal(t, "FindCoordinator", join(found[0].Host, found[0].Port), want)
	equal(t, "a missing coordinator", fmt.Sprint(found[1].NodeID, found[1].Host, found[1].Port), fmt.Sprint(-1, "", -1))
	quorum := ask[*kmsg.DescribeQuorumResponse](c, &kmsg.DescribeQuorumRequest{Version: 2}).Nodes[0]
	equal(t, "controller", quorum.NodeID, 9)
	equal(t, "its listeners", len(quorum.Listeners), 0)
}

func TestHugeMetadataIsRewritten(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	const topics = 100_000
	mock.handle(func(e *exchange) bool {
		response := mock.metadata(e.node)
		for i := range topics {
			response.Topics = append(response.Topics, kmsg.MetadataResponseTopic{Topic: new(fmt.Sprint("topic-", i))})
		}
		e.reply(response)
		return true
	})
	server := startProxy(t, mock.address(1))
	response := dial(t, server.Address()).metadata()
	equal(t, "broker", join(response.Brokers[0].Host, response.Brokers[0].Port), nodeAddress(server, 1))
	equal(t, "last topic", *response.Topics[topics-1].Topic, fmt.Sprint("topic-", topics-1))
}

func TestBrokerThatMovesKeepsItsPort(t *testing.T) {
	t.Parallel()
	for _, upstream := range []string{"%[1]s", "1=%[1]s,2=%[2]s"} {
		mock := newMockCluster(t, 1)
		mock.add(2, reservedAddress(t))
		server := startProxy(t, fmt.Sprintf(upstream, mock.address(1), mock.address(2)))
		equal(t, "before", dial(t, nodeAddress(server, 2)).node(), 2)

		mock.stop(2)
		mock.add(2, "127.0.0.1:0")
		equal(t, "address", dial(t, server.Address()).brokers()[2], nodeAddress(server, 2))
		equal(t, "after", dial(t, nodeAddress(server, 2)).node(), 2)
	}
}

func TestNewBrokerAcceptsBeforeAHintNamesIt(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	unlisted := newMockCluster(t, 7) // in no Metadata that Headgate can ask for
	unlisted.id = mock.id
	host, port := unlisted.endpoint(7)
	mock.handle(func(e *exchange) bool {
		e.reply(&kmsg.ProduceResponse{Brokers: []kmsg.ProduceResponseBroker{{NodeID: 7, Host: host, Port: port}}})
		return true
	})
	server := startProxy(t, mock.address(1))
	equal(t, "closed before", refuses(nodeAddress(server, 7)), true)
	hint := ask[*kmsg.ProduceResponse](dial(t, nodeAddress(server, 1)), produceRequest(11, 1, nil)).Brokers[0]
	equal(t, "reached", dial(t, join(hint.Host, hint.Port)).node(), 7)
}

func TestPortsFollowTheClusterWithNoClient(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	server := startProxy(t, mock.address(1), "--upstream-refresh-interval-ms=5")
	mock.add(2, "127.0.0.1:0")
	server.WaitForLog("serving broker", `"node":2`)
	equal(t, "added", dial(t, nodeAddress(server, 2)).node(), 2)
	mock.stop(2)
	harness.Eventually(t, "the removed broker's port closes", func() bool { return refuses(nodeAddress(server, 2)) })
}

func TestNodeIDThatDoesNotFitIsLoudAndNeverLeaks(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 1001, 100000)
	ports := harness.FreePorts(t, 2)
	server := harness.Serve(t, "--upstream", mock.address(1), fmt.Sprintf("--broker-port-map=1001=%d", ports))
	server.WaitForLog(`"level":"error"`, "node 100000", "--broker-port-map")
	want := map[int32]string{1: nodeAddress(server, 1), 1001: harness.Loopback(ports)}
	equal(t, "brokers", fmt.Sprint(dial(t, server.Address()).brokers()), fmt.Sprint(want))
	status, _ := server.Get("/readyz")
	equal(t, "readiness", status, 503)

	mapped := startProxy(t, mock.address(1), fmt.Sprintf("--broker-port-map=1001=%d,100000=%d", harness.FreePorts(t, 1), ports+1))
	equal(t, "mapped", dial(t, dial(t, mapped.Address()).brokers()[100000]).node(), 100000)
}

func TestTakenPortNamesTheSettingAndIsRetried(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	first := harness.FreePorts(t, 3)
	squatter, err := net.Listen("tcp", harness.Loopback(first+2))
	harness.Must(t, err)
	listeners := "--listeners=PLAINTEXT://" + harness.Loopback(first)

	declared := harness.Launch(t, harness.Options{Arguments: []string{listeners, "--upstream=1=" + mock.address(1)}})
	equal(t, "a declared node's port stops the start", declared.Wait() != 0, true)
	declared.WaitForLog("node 1", "--broker-port-base")

	server := harness.Serve(t, listeners, "--upstream", mock.address(1), "--upstream-refresh-interval-ms=20")
	server.WaitForLog(`"level":"error"`, "node 1", "--broker-port-base")
	harness.Must(t, squatter.Close())
	server.WaitUntilReady()
	equal(t, "node", dial(t, nodeAddress(server, 1)).node(), 1)
}

func TestEachListenerAdvertisesItsOwnAddresses(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2)
	inside, outside := harness.FreePorts(t, 4), harness.FreePorts(t, 4)
	server := startProxy(t, mock.address(1),
		fmt.Sprintf("--listeners=IN://127.0.0.1:%d,OUT://127.0.0.1:%d", inside, outside),
		fmt.Sprintf("--advertised-listeners=IN://127.0.0.1:%d,OUT://kafka.example.com:30000", inside),
		"--listener-security-protocol-map=IN:PLAINTEXT,OUT:PLAINTEXT")
	equal(t, "inside", dial(t, server.Listeners["IN"]).brokers()[2], harness.Loopback(inside+3))
	equal(t, "outside", dial(t, server.Listeners["OUT"]).brokers()[2], "kafka.example.com:30003")
	equal(t, "outside port", dial(t, harness.Loopback(outside+3)).node(), 2)
}

func TestProxyRefusesToBeItsOwnUpstream(t *testing.T) {
	t.Parallel()
	port := harness.FreePorts(t, 4)
	for _, upstream := range []string{harness.Loopback(port), fmt.Sprint("localhost:", port), "1=" + harness.Loopback(port+2)} {
		server := harness.Launch(t, harness.Options{Arguments: []string{"--listeners=PLAINTEXT://" + harness.Loopback(port), "--upstream", upstream}})
		equal(t, upstream+" stops the start", server.Wait() != 0, true)
		server.WaitForLog("would relay to itself")
	}
}
