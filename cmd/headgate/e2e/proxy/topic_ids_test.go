package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

var ordersID = [16]byte{1}

// startBeforeOrders stands before a broker that has the topic orders-eu.
// The broker calls asked before it gives the name of ordersID.
func startBeforeOrders(t *testing.T, asked func(), produced func(*exchange), flags ...string) guarded {
	cluster := newMockCluster(t, 1)
	cluster.handleAll(func(e *exchange) bool {
		switch {
		case e.Key == wire.Produce:
			produced(e)
		case e.Key == wire.Metadata && bytes.Contains(e.body, ordersID[:]):
			asked()
			e.reply(&kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{{Topic: new("orders-eu"), TopicID: ordersID}}})
		default:
			return false
		}
		return true
	})
	return startGuarded(t, ordersPolicy, append(flags, "--upstream", cluster.address(1), "--upstream-auth=own")...)
}

func produceToOrders(acks int16, records []byte) *kmsg.ProduceRequest {
	request := produceRequest(13, acks, records)
	request.Topics[0].TopicID = ordersID
	return request
}

func TestALargeProduceToANewTopicIDIsNotGathered(t *testing.T) {
	t.Parallel()
	g := startBeforeOrders(t, func() {}, func(e *exchange) { e.reply(&kmsg.ProduceResponse{ThrottleMillis: 7}) }, "--memory-limit=128MiB")
	request := produceToOrders(1, noise(8<<20))
	equal(t, "the broker's answer", ask[*kmsg.ProduceResponse](g.as("alice"), request).ThrottleMillis, 7)
}

func TestAnUnacknowledgedProduceToANewTopicIDSurvivesAStop(t *testing.T) {
	t.Parallel()
	var produced atomic.Int32
	g := startBeforeOrders(t, func() {}, func(*exchange) { produced.Add(1) })
	alice := g.as("alice")
	alice.send(produceToAll(t, 0, "v", "orders-eu"))
	alice.metadata()
	g.Signal(syscall.SIGTERM)
	alice.expectEnd()
	alice.send(produceToOrders(0, nil))
	harness.Must(t, alice.Close())
	equal(t, "exit code", g.Wait(), 0)
	harness.Eventually(t, "both arrive", func() bool { return produced.Load() == 2 })
}

func TestAStopWaitsForAFirstUnacknowledgedProduceThatIsHeldUp(t *testing.T) {
	t.Parallel()
	lookUp := func() kmsg.Request {
		return &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: ordersID}}}
	}
	for name, sent := range map[string]struct{ first, whilePaused []kmsg.Request }{
		"by the question for its topic": {first: []kmsg.Request{produceToOrders(0, nil)}},
		"behind another request":        {first: []kmsg.Request{lookUp(), produceToOrders(0, nil)}},
		"in the socket":                 {[]kmsg.Request{lookUp()}, []kmsg.Request{produceToOrders(0, nil)}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asked, produced atomic.Int32
			wait, answer := newGate(t)
			g := startBeforeOrders(t, func() { asked.Add(1); wait() }, func(*exchange) { produced.Add(1) }, "--num-network-threads=1")
			alice, witness := g.as("alice"), g.as("alice")
			alice.send(sent.first...)
			witness.send(lookUp())
			harness.Eventually(t, "both wait for the broker", func() bool { return asked.Load() == 2 })
			alice.send(sent.whilePaused...)
			g.Signal(syscall.SIGTERM)
			_, err := readFrame(witness)
			equal(t, "the stop has given up on a request that is safe to repeat", err != nil, true)
			answer()
			equal(t, "exit code", g.Wait(), 0)
			harness.Eventually(t, "it arrives", func() bool { return produced.Load() == 1 })
		})
	}
}

func TestAHalfSentFirstUnacknowledgedProduceSurvivesAStop(t *testing.T) {
	t.Parallel()
	var produced atomic.Int32
	g := startBeforeOrders(t, func() {}, func(*exchange) { produced.Add(1) })
	alice := g.as("alice")
	alice.metadata()
	frame := alice.encode(produceToOrders(0, nil))
	cut := bytes.LastIndex(frame, ordersID[:]) + len(ordersID)/2
	alice.write(frame[:cut])
	g.Signal(syscall.SIGTERM)
	alice.expectEnd()
	alice.write(frame[cut:])
	equal(t, "exit code", g.Wait(), 0)
	harness.Eventually(t, "it arrives", func() bool { return produced.Load() == 1 })
}

func TestTheLastCallWaitsForAnUnacknowledgedProduceThatIsStillStreaming(t *testing.T) {
	t.Parallel()
	const size = 100_000
	var large atomic.Int32
	g := startBeforeOrders(t, func() {}, func(e *exchange) { large.Add(int32(len(e.body) / size)) }, "--num-network-threads=1")
	alice, witness := g.as("alice"), g.as("alice")
	for _, c := range []*connection{alice, witness} {
		c.send(produceToOrders(0, nil))
		c.metadata()
	}
	g.Signal(syscall.SIGTERM)
	alice.expectEnd()
	frame := alice.encode(produceToOrders(0, noise(size)))
	alice.write(frame[:size/2])
	sendUntilClosed(witness, produceToOrders(0, nil))
	alice.write(frame[size/2:])
	equal(t, "exit code", g.Wait(), 0)
	harness.Eventually(t, "it arrives", func() bool { return large.Load() == 1 })
}

func sendUntilClosed(c *connection, request kmsg.Request) {
	frame := c.encode(request)
	harness.Eventually(c.t, "the connection to be closed", func() bool {
		_, err := c.Write(frame)
		return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
	})
}

// afterLoginChange returns a connection whose principal has since been given another upstream login, and these quotas.
func afterLoginChange(t *testing.T, g guarded, quotas string) *connection {
	alice := g.as("alice")
	alice.metadata()
	own := harness.WriteFile(t, "alice.properties", "mechanism=PLAIN\nusername=alice\npassword="+password)
	g.change(fmt.Sprintf(`principals: {"User:alice": {allow: [{topic: "*", operations: All}], upstream_credentials_file: %q, quotas: {%s}}}`, own, quotas))
	return alice
}

func TestFirstUnacknowledgedProducesSurviveAChangeOfTheUpstreamLogin(t *testing.T) {
	t.Parallel()
	for _, quotas := range []string{"", "producer_byte_rate: 1000"} { // This one holds the second for longer than the last call.
		var produced atomic.Int32
		alice := afterLoginChange(t, startBeforeOrders(t, func() {}, func(*exchange) { produced.Add(1) }), quotas)
		alice.send(produceToOrders(0, noise(3000)), produceToOrders(0, nil))
		alice.expectEnd()
		harness.Eventually(t, "both arrive", func() bool { return produced.Load() == 2 })
	}
}

func TestASenderThatIgnoresTheEndCannotKeepItsOldUpstreamLogin(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, ordersPolicy, "--upstream", harness.Serve(t).Address(), "--upstream-auth=own", "--fan-in")
	g.as("root").topics(true, "orders-eu")
	sendUntilClosed(afterLoginChange(t, g, ""), produceToAll(t, 0, "v", "orders-eu"))
}
