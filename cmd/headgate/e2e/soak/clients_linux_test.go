//go:build soak

package soak

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	partitions    = 2
	burstInterval = 40 * time.Millisecond
)

// codecs has an entry for each client. Taps see no marks in compressed records, so most are not.
var codecs = []kgo.CompressionCodec{kgo.NoCompression(), kgo.NoCompression(), kgo.SnappyCompression()}

// A client is franz-go, producing to a topic of its own and consuming it. Its retries, back-offs and timeouts are the
// defaults: no option may help it through a fault.
type client struct {
	kafka      *kgo.Client
	owner      mark
	ledgers    [partitions]ledger
	placements *[partitions]placement
	verdict    *verdict
	consumer   sync.WaitGroup
}

// startClient starts a client that consumes from offset 0 until it is closed.
func (r *run) startClient(index int, placements *[partitions]placement) *client {
	c := &client{owner: newMark(r.firstClient + index), placements: placements, verdict: &r.verdict}
	offsets := map[int32]kgo.Offset{}
	for partition := range int32(partitions) {
		c.ledgers[partition].stream = stream{seed: *seed, owner: c.owner, partition: partition}
		c.ledgers[partition].placement = &placements[partition]
		offsets[partition] = kgo.NoResetOffset().At(0)
	}
	var err error
	c.kafka, err = kgo.NewClient(
		kgo.SeedBrokers(r.address),
		r.dialer(c.owner),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{string(c.owner): offsets}),
		// Ledgers follow partitions, and taps read uncompressed records.
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codecs[index]),
		// Otherwise it would hide lost records, with a new producer epoch or a new position.
		kgo.StopProducerOnDataLossDetected(), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
	)
	harness.Must(r.t, err)
	c.consumer.Go(c.consume)
	r.t.Cleanup(func() {
		r.clientSide.set(healthy)
		c.close()
	})
	return c
}

// dialer puts a client's connections behind a tap and a link.
func (r *run) dialer(owner mark) kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return nil, err
		}
		return r.speak(link{conn, &r.clientSide}, owner), nil
	})
}

func (c *client) close() {
	c.kafka.Close()
	c.consumer.Wait()
}

// produce sends bursts of records until ctx ends. Those that are on their way then still arrive.
func (c *client) produce(ctx context.Context, random *rand.Rand) {
	meanBurst := max(1, *rate/int(time.Second/burstInterval))
	for ; ctx.Err() == nil; time.Sleep(burstInterval) {
		for range random.IntN(2*meanBurst + 1) {
			l := &c.ledgers[random.IntN(partitions)]
			number := l.sent.Add(1) - 1
			record := &kgo.Record{Topic: string(c.owner), Partition: l.partition, Value: l.record(number)}
			c.kafka.Produce(context.Background(), record, func(record *kgo.Record, err error) {
				if err == nil {
					c.verdict.report(l.acknowledge(number, record.Offset))
				} else if !errors.Is(err, kgo.ErrClientClosed) {
					c.verdict.report(fmt.Errorf("%v: record %d failed: %w", l.stream, number, err))
				}
			})
		}
	}
}

func (c *client) consume() {
	for {
		fetches := c.kafka.PollFetches(context.Background())
		if fetches.IsClientClosed() {
			return
		}
		fetches.EachError(func(topic string, partition int32, err error) {
			if errors.Is(err, kerr.OffsetOutOfRange) || errors.As(err, new(*kgo.ErrDataLoss)) {
				c.verdict.report(fmt.Errorf("%s/%d: records that were read are %w: %w", topic, partition, errLost, err))
			}
		})
		for record := range fetches.RecordsAll() {
			c.verdict.report(c.ledgers[record.Partition].receive(record.Offset, record.Value))
		}
	}
}

// speak adds the run's TLS, if any, and a tap.
func (r *run) speak(conn net.Conn, owner mark) net.Conn {
	if r.tls != nil {
		conn = tls.Client(conn, r.tls)
	}
	return &tap{Conn: conn, owner: owner, verdict: &r.verdict}
}

// dial opens a bare connection, for behaviour that no library has.
func (r *run) dial() *net.TCPConn {
	conn, err := net.DialTimeout("tcp", r.address, harness.Patience)
	harness.Must(r.t, err)
	harness.Must(r.t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	return conn.(*net.TCPConn)
}

func metadataFrame(owner mark) []byte {
	return requestFrame(1, &kmsg.MetadataRequest{Version: 9, Topics: []kmsg.MetadataRequestTopic{{Topic: kmsg.StringPtr(string(owner))}}})
}

// fetchFrame asks for the large first record.
func fetchFrame(id int32, owner mark) []byte {
	request := kmsg.NewPtrFetchRequest()
	request.Version = 4
	request.Topics = []kmsg.FetchRequestTopic{{Topic: string(owner), Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: firstRecordBytes}}}}
	return requestFrame(id, request)
}

// skipResponse reads a response, which the connection's tap checks, and returns its size.
func skipResponse(conn net.Conn) (int64, error) {
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return 0, err
	}
	return io.CopyN(io.Discard, conn, int64(size))
}

func askForMetadata(conn net.Conn, owner mark) error {
	if _, err := conn.Write(metadataFrame(owner)); err != nil {
		return err
	}
	_, err := skipResponse(conn)
	return err
}
