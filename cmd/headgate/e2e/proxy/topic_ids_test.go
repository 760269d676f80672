package proxy

import (
	"bytes"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// startBeforeOrders stands before a broker that has the topic orders-eu, and returns its id.
// The broker calls asked before it gives the name of that id.
func startBeforeOrders(t *testing.T, asked func(), produced func(*exchange), flags ...string) (guarded, [16]byte) {
	cluster, id := newMockCluster(t, 1), [16]byte{1}
	cluster.handleAll(func(e *exchange) bool {
		switch {
		case e.Key == wire.Produce:
			produced(e)
		case e.Key == wire.Metadata && bytes.Contains(e.body, id[:]):
			asked()
			e.reply(&kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{{Topic: new("orders-eu"), TopicID: id}}})
		default:
			return false
		}
		return true
	})
	return startGuarded(t, ordersPolicy, append(flags, "--upstream", cluster.address(1), "--upstream-auth=own")...), id
}

func unacknowledgedTo(id [16]byte) *kmsg.ProduceRequest {
	request := produceRequest(13, 0, nil)
	request.Topics[0].TopicID = id
	return request
}

func TestALargeProduceToANewTopicIDIsNotGathered(t *testing.T) {
	t.Parallel()
	g, id := startBeforeOrders(t, func() {}, func(e *exchange) { e.reply(&kmsg.ProduceResponse{ThrottleMillis: 7}) }, "--memory-limit=128MiB")
	request := produceRequest(13, 1, noise(8<<20))
	request.Topics[0].TopicID = id
	equal(t, "the broker's answer", ask[*kmsg.ProduceResponse](g.as("alice"), request).ThrottleMillis, 7)
}

func TestAnUnacknowledgedProduceToANewTopicIDSurvivesAStop(t *testing.T) {
	t.Parallel()
	var produced atomic.Int32
	g, id := startBeforeOrders(t, func() {}, func(*exchange) { produced.Add(1) })
	alice := g.as("alice")
	alice.send(produceToAll(t, 0, "v", "orders-eu"))
	alice.metadata()
	g.Signal(syscall.SIGTERM)
	alice.expectEnd()
	alice.send(unacknowledgedTo(id))
	harness.Must(t, alice.Close())
	equal(t, "exit code", g.Wait(), 0)
	harness.Eventually(t, "both arrive", func() bool { return produced.Load() == 2 })
}

func TestAStopWaitsForAFirstUnacknowledgedProduceThatIsHeldUp(t *testing.T) {
	t.Parallel()
	for name, ahead := range map[string][]kmsg.Request{
		"by the question for its topic": nil,
		"behind another request":        {&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: [16]byte{1}}}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asked, produced atomic.Int32
			wait, answer := newGate(t)
			g, id := startBeforeOrders(t, func() { asked.Add(1); wait() }, func(*exchange) { produced.Add(1) }, "--num-network-threads=1")
			alice, witness := g.as("alice"), g.as("alice")
			alice.send(append(slices.Clone(ahead), unacknowledgedTo(id))...)
			witness.send(&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}})
			harness.Eventually(t, "both wait for the broker", func() bool { return asked.Load() == 2 })
			g.Signal(syscall.SIGTERM)
			_, err := readFrame(witness)
			equal(t, "the stop has given up on a request that is safe to repeat", err != nil, true)
			answer()
			equal(t, "exit code", g.Wait(), 0)
			harness.Eventually(t, "it arrives", func() bool { return produced.Load() == 1 })
		})
	}
}

func TestAFirstUnacknowledgedProduceSurvivesAChangeOfTheUpstreamLogin(t *testing.T) {
	t.Parallel()
	var produced atomic.Int32
	g, id := startBeforeOrders(t, func() {}, func(*exchange) { produced.Add(1) })
	alice := g.as("alice")
	alice.metadata()
	own := harness.WriteFile(t, "alice.properties", "mechanism=PLAIN\nusername=alice\npassword="+password)
	g.change(`principals: {"User:alice": {allow: [{topic: "*", operations: All}], upstream_credentials_file: "` + own + `"}}`)
	alice.send(unacknowledgedTo(id))
	alice.expectEnd()
	harness.Eventually(t, "it arrives", func() bool { return produced.Load() == 1 })
}
