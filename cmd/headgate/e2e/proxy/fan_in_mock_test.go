package proxy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// scriptedBroker shows a test each Produce that reaches it, and answers when and as it is told.
type scriptedBroker struct {
	*mockCluster
	server   *harness.Server
	arrivals chan *arrival
}

type arrival struct {
	*exchange
	request  kmsg.ProduceRequest
	answered chan struct{}
}

// startFanIn has one loop, so that all clients meet in one pool.
func startFanIn(t *testing.T, flags ...string) *scriptedBroker {
	b := &scriptedBroker{mockCluster: newMockCluster(t, 1), arrivals: make(chan *arrival, 4096)}
	b.handleAll(b.takeProduce)
	b.server = startProxy(t, b.address(1), append(flags, "--fan-in", noRefresh, "--num-network-threads=1")...)
	return b
}

func (b *scriptedBroker) takeProduce(e *exchange) (handled bool) {
	a := &arrival{exchange: e, request: kmsg.ProduceRequest{Version: e.Version}, answered: make(chan struct{})}
	if e.Key != wire.Produce || wire.Decode(&a.request, e.body) != nil {
		return false
	}
	b.arrivals <- a
	select { // Like Kafka, it reads no more from this connection meanwhile.
	case <-a.answered:
	case <-b.t.Context().Done():
	}
	return true
}

func (b *scriptedBroker) dial() *connection { return dial(b.t, nodeAddress(b.server, 1)) }

func (b *scriptedBroker) next() *arrival {
	b.t.Helper()
	select {
	case a := <-b.arrivals:
		return a
	case <-time.After(harness.Patience):
		b.t.Fatal("no Produce reached the broker")
		return nil
	}
}

// expect takes the next arrival, whose content must be as [arrival.String] writes it.
func (b *scriptedBroker) expect(content string) *arrival {
	b.t.Helper()
	a := b.next()
	equal(b.t, "the broker's request", a.String(), content)
	return a
}

func (b *scriptedBroker) count(name string) int {
	return int(b.server.Metric("headgate_fan_in_" + name))
}

// queue sends requests, and waits until Headgate has read them, so that their order among connections is known.
func (b *scriptedBroker) queue(c *connection, requests ...kmsg.Request) {
	var data []byte
	for _, request := range requests {
		data = append(data, c.encode(request)...)
	}
	c.deliver(b.server, data)
}

// holdAll makes the pool gather whatever arrives, until release is called. It then has one link.
func (b *scriptedBroker) holdAll() (release func()) {
	b.t.Helper()
	// With no link to be had, requests wait: the one that exists is busy, and a new one gets no answer.
	holder := b.dial()
	holder.send(produceTo("holder", 0, batchOf(b.t, "hold")))
	held := b.next()
	wait, _ := newGate(b.t)
	b.delayConnections(wait)
	return func() {
		held.answer(0, wire.None)
		receive[*kmsg.ProduceResponse](holder)
	}
}

// String gives each partition with its records' values.
func (a *arrival) String() string {
	var parts []string
	for _, topic := range a.request.Topics {
		for _, partition := range topic.Partitions {
			var values []string
			batch := wire.Batch(partition.Records)
			if err := batch.Verify(); err != nil {
				values = append(values, "damaged")
			} else {
				for record := range batch.Records() {
					values = append(values, fmt.Sprintf("%.10s", record.Value))
				}
			}
			parts = append(parts, fmt.Sprintf("%s-%d:%s", topic.Topic, partition.Partition, strings.Join(values, ",")))
		}
	}
	return strings.Join(parts, " ")
}

func (a *arrival) response(offset int64, code wire.ErrorCode) *kmsg.ProduceResponse {
	response := &kmsg.ProduceResponse{}
	for _, topic := range a.request.Topics {
		answered := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, partition := range topic.Partitions {
			result := kmsg.NewProduceResponseTopicPartition()
			result.Partition, result.BaseOffset, result.ErrorCode = partition.Partition, offset, int16(code)
			answered.Partitions = append(answered.Partitions, result)
		}
		response.Topics = append(response.Topics, answered)
	}
	return response
}

func (a *arrival) answerWith(response *kmsg.ProduceResponse) {
	a.reply(response)
	close(a.answered)
}

func (a *arrival) answer(offset int64, code wire.ErrorCode) { a.answerWith(a.response(offset, code)) }

func (a *arrival) hangUp() {
	_ = a.conn.Close()
	close(a.answered)
}

func batchOf(t *testing.T, values ...string) wire.Batch {
	var builder wire.BatchBuilder
	for _, value := range values {
		builder.Add(1, nil, []byte(value), wire.Headers{})
	}
	batch, err := builder.Finish(wire.Uncompressed)
	harness.Must(t, err)
	return batch
}

func withProducer(batch wire.Batch, id int64, sequence int32) wire.Batch {
	batch.SetProducer(id, 0, sequence)
	return batch
}

func produceTo(topic string, partition int32, batch wire.Batch) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 12, Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
		Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: partition, Records: batch}},
	}}}
}

func (c *connection) result() kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	return receive[*kmsg.ProduceResponse](c).Topics[0].Partitions[0]
}

func (c *connection) expectResult(offset int64, code wire.ErrorCode) {
	c.t.Helper()
	result := c.result()
	equal(c.t, "error", wire.ErrorCode(result.ErrorCode), code)
	equal(c.t, "offset", result.BaseOffset, offset)
}
