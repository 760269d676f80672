package broker

import (
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// patience is how long a test waits for what should happen at once.
const patience = 90 * time.Second

// connection speaks to a server without a client library in between, one
// request at a time.
type connection struct{ net.Conn }

func dial(t testing.TB, address string) connection {
	t.Helper()
	return connection{harness.Dial(t, address)}
}

func frameOf(request kmsg.Request) []byte {
	frame, at := wire.BeginFrame(nil)
	frame = wire.AppendRequest(frame, 1, "test", request)
	wire.EndFrame(frame, at)
	return frame
}

func (c connection) write(bytes []byte) error {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	_, err := c.Write(bytes)
	return err
}

// read returns the response to a request that was written.
func (c connection) read(request kmsg.Request) (kmsg.Response, error) {
	var length [4]byte
	if _, err := io.ReadFull(c, length[:]); err != nil {
		return nil, err
	}
	frame := make([]byte, binary.BigEndian.Uint32(length[:]))
	if _, err := io.ReadFull(c, frame); err != nil {
		return nil, err
	}
	_, body, err := wire.ReadResponseHeader(frame, wire.APIKey(request.Key()), request.GetVersion())
	if err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	return response, wire.Decode(response, body)
}

func ask[Response kmsg.Response](t testing.TB, c connection, request kmsg.Request) Response {
	t.Helper()
	harness.Must(t, c.write(frameOf(request)))
	response, err := c.read(request)
	harness.Must(t, err)
	return response.(Response)
}

func createTopic(t testing.TB, c connection, name string, partitions int32, configs ...kmsg.CreateTopicsRequestTopicConfig) {
	t.Helper()
	response := ask[*kmsg.CreateTopicsResponse](t, c, &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: partitions, ReplicationFactor: 1, Configs: configs},
	}})
	harness.Must(t, wire.ErrorCode(response.Topics[0].ErrorCode).Err())
}

func batchOf(t testing.TB, value []byte) wire.Batch {
	t.Helper()
	var builder wire.BatchBuilder
	builder.Add(time.Now().UnixMilli(), nil, value, wire.Headers{})
	batch, err := builder.Finish(wire.Uncompressed)
	harness.Must(t, err)
	return batch
}

// produceRequest writes to partition 0 with acks=1.
func produceRequest(topic string, batch wire.Batch) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: 12, Acks: 1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

// fetchRequest reads partition 0 without waiting.
func fetchRequest(topic string, offset int64) *kmsg.FetchRequest {
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 8<<20
	request.Version, request.MinBytes, request.MaxBytes = 12, 1, 8<<20
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return request
}
