package proxy

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const streamPartitions = 3

// newClient returns a franz-go client that fails the test if it dials anything but the proxy.
// Its short pauses only shorten the tests: package outages runs clients on their defaults.
func newClient(t *testing.T, server *harness.Server, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	first := portOf(server.Address())
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(server.Address()), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			if port := portOf(address); port < first || port > first+4 {
				t.Errorf("the client was sent to %s", address)
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}))...)
	harness.Must(t, err)
	t.Cleanup(client.Close)
	return client
}

// stream is an idempotent producer that sends 0, 1, 2 ... round the partitions.
type stream struct {
	t            *testing.T
	topic        string
	acknowledged [streamPartitions]atomic.Int64
	// stop returns how many records were sent, once all are acknowledged.
	stop func() int
}

func startStream(t *testing.T, server *harness.Server, topic string, valueBytes int, interval time.Duration) *stream {
	s := &stream{t: t, topic: topic}
	client := newClient(t, server, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()))
	stopping, total := make(chan struct{}), make(chan int)
	go func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for next := 0; ; next++ {
			select {
			case <-stopping:
				total <- next
				return
			case <-ticker.C:
			}
			record := &kgo.Record{Topic: topic, Partition: int32(next % streamPartitions), Key: fmt.Append(nil, next), Value: make([]byte, valueBytes)}
			client.Produce(t.Context(), record, func(record *kgo.Record, err error) {
				if err == nil {
					s.acknowledged[record.Partition].Add(1)
				}
			})
		}
	}()
	s.stop = sync.OnceValue(func() int {
		close(stopping)
		sent := <-total
		if !t.Failed() {
			harness.Eventually(t, "every record is acknowledged", func() bool {
				return s.acknowledged[0].Load()+s.acknowledged[1].Load()+s.acknowledged[2].Load() == int64(sent)
			})
		}
		return sent
	})
	t.Cleanup(func() { s.stop() })
	return s
}

// flows waits until every partition has taken some more records.
func (s *stream) flows() {
	s.t.Helper()
	for partition := range s.acknowledged {
		goal := s.acknowledged[partition].Load() + 20
		harness.Eventually(s.t, "the stream flows", func() bool { return s.acknowledged[partition].Load() >= goal })
	}
}

// check stops the stream and reads it back, allowing no gap and no duplicate.
func (s *stream) check(server *harness.Server) {
	s.t.Helper()
	sent := s.stop()
	client := newClient(s.t, server, kgo.ConsumeTopics(s.topic))
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	defer cancel()
	next := [streamPartitions]int{0, 1, 2}
	for read := 0; read < sent; {
		fetches := client.PollFetches(ctx)
		harness.Must(s.t, fetches.Err())
		for _, record := range fetches.Records() {
			equal(s.t, "record", string(record.Key), strconv.Itoa(next[record.Partition]))
			next[record.Partition] += streamPartitions
			read++
			if next[record.Partition] >= sent {
				equal(s.t, "high watermark", highWatermark(fetches, record.Partition), record.Offset+1)
			}
		}
	}
	s.t.Logf("%d records, each once and in order", sent)
}

func highWatermark(fetches kgo.Fetches, partition int32) (offset int64) {
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		if p.Partition == partition {
			offset = max(offset, p.HighWatermark)
		}
	})
	return offset
}

func (s *stream) surviveKills(server *harness.Server) {
	for range 3 {
		s.flows()
		server.Kill()
		server.Restart()
	}
	s.flows()
}

func TestStreamSurvivesLeaderMovesAndKills(t *testing.T) {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(streamPartitions, "numbers"))
	harness.Must(t, err)
	t.Cleanup(cluster.Close)
	server := startProxy(t, cluster.ListenAddrs()[0])
	s := startStream(t, server, "numbers", 100, time.Millisecond)
	for move := range int32(4) {
		s.flows()
		harness.Must(t, cluster.MoveTopicPartition("numbers", move%streamPartitions, (move+1)%3))
	}
	s.surviveKills(server)
	s.check(server)
}
