package broker

import (
	"context"
	"errors"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func TestEveryAnswerCarriesTheEpochs(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("t", 1)
	now := time.Now().UnixMilli()
	c.produce("t", batchAt(t, wire.Uncompressed, now-2))
	s.restart(t)
	s.dial(t).produce("t", batchAt(t, wire.Uncompressed, now-1))
	s.restart(t)
	c = s.dial(t)

	expect(t, "Metadata", c.describeTopic("t").Partitions[0].LeaderEpoch, 2)
	for timestamp, want := range map[int64]int32{earliestOffset: 0, now - 1: 1, greatestTimestamp: 1, latestOffset: 2} {
		expect(t, "ListOffsets", c.listOffset("t", timestamp).LeaderEpoch, want)
	}
	batches := batchesIn(t, c.fetch("t", 0).RecordBatches)
	expect(t, "batches", [2]int32{batches[0].LeaderEpoch(), batches[1].LeaderEpoch()}, [2]int32{0, 1})
	for believed, want := range map[int32]wire.ErrorCode{-1: wire.None, 1: wire.FencedLeaderEpoch, 2: wire.None, 3: wire.UnknownLeaderEpoch} {
		request := fetchRequest("t", 0)
		request.Topics[0].Partitions[0].CurrentLeaderEpoch = believed
		expectCode(t, "Fetch", ask[*kmsg.FetchResponse](c, request).Topics[0].Partitions[0].ErrorCode, want)
	}
}

func TestFetchBeyondTheEndOfItsLastEpochIsToldWhereThatWas(t *testing.T) {
	s := startServer(t)
	s.dial(t).createTopic("t", 1)
	for range 2 {
		s.dial(t).produce("t", batchAt(t, wire.Uncompressed, time.Now().UnixMilli()))
		s.restart(t)
	}
	fetch := func(offset int64, lastEpoch int32) kmsg.FetchResponseTopicPartition {
		request := fetchRequest("t", offset)
		request.MinBytes, request.MaxWaitMillis = 1, math.MaxInt32
		request.Topics[0].Partitions[0].LastFetchedEpoch = lastEpoch
		return ask[*kmsg.FetchResponse](s.dial(t), request).Topics[0].Partitions[0]
	}
	sound, diverged := fetch(1, 0), fetch(2, 0)
	expect(t, "batches at the epoch's end", len(batchesIn(t, sound.RecordBatches)), 1)
	expect(t, "divergence there", sound.DivergingEpoch.EndOffset, unknown)
	expectCode(t, "beyond it", diverged.ErrorCode, wire.None)
	expect(t, "divergence beyond it", [2]int64{int64(diverged.DivergingEpoch.Epoch), diverged.DivergingEpoch.EndOffset}, [2]int64{0, 1})
	expectCode(t, "an epoch that has not begun", fetch(1, 3).ErrorCode, wire.OffsetOutOfRange)
}

// A cable joins a client to whichever server it is plugged into.
type cable struct {
	mu      sync.Mutex
	address string // empty while it is unplugged
	sockets []net.Conn
}

func (c *cable) dial(context.Context, string, string) (net.Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.address == "" {
		return nil, &net.OpError{Op: "dial", Err: net.ErrClosed}
	}
	socket, err := net.DialTimeout("tcp", c.address, patience)
	if err == nil {
		c.sockets = append(c.sockets, socket)
	}
	return socket, err
}

func (c *cable) plugInto(address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, socket := range c.sockets {
		_ = socket.(*net.TCPConn).CloseRead()
		_ = socket.(*net.TCPConn).CloseWrite()
	}
	c.address, c.sockets = address, nil
}

// consume returns the next values, and the offset at which the client found the log truncated, or -1.
func consume(t *testing.T, client *kgo.Client, last string) (values string, truncatedAt int64) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for truncatedAt = unknown; !strings.HasSuffix(values, last); {
		fetches := client.PollFetches(ctx)
		must(t, ctx.Err())
		fetches.EachError(func(_ string, _ int32, err error) {
			if loss, ok := errors.AsType[*kgo.ErrDataLoss](err); ok {
				truncatedAt = loss.ResetTo
			}
		})
		fetches.EachRecord(func(record *kgo.Record) { values += " " + string(record.Value) })
	}
	return strings.TrimSpace(values), truncatedAt
}

// With a constant epoch, the consumer went on at offset 3 after the power cut, and never saw d and e.
func TestConsumerThatOutlivesACrashSkipsNothing(t *testing.T) {
	for name, test := range map[string]struct {
		powerCut, inGroup bool
		truncatedAt       int64
	}{
		"kill":                  {truncatedAt: unknown},
		"power cut":             {powerCut: true, truncatedAt: 1},
		"power cut, in a group": {powerCut: true, inGroup: true, truncatedAt: 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := startServer(t)
			c, link := s.dial(t), &cable{address: s.address}
			c.createTopic("t", 1)
			c.produce("t", batchOf(t, "a"))
			ask[*kmsg.ProduceResponse](c, produceRequest("t", acksLeader, batchOf(t, "b", "c")))
			options := []kgo.Opt{
				kgo.Dialer(link.dial), kgo.ConsumeTopics("t"), kgo.MetadataMinAge(10 * time.Millisecond),
				kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }),
			}
			if test.inGroup {
				options = append(options, kgo.ConsumerGroup("g"), kgo.DisableAutoCommit())
			}
			client, err := kgo.NewClient(options...)
			must(t, err)
			defer client.Close()
			values, _ := consume(t, client, "c")
			expect(t, "before the crash", values, "a b c")

			link.plugInto("")
			remains := s.disk.AfterKill()
			if test.powerCut {
				remains = s.disk.AfterPowerCut(0)
			}
			s.restartOn(t, remains)
			s.dial(t).produce("t", batchOf(t, "d", "e", "f"))
			link.plugInto(s.address)

			values, truncatedAt := consume(t, client, "f")
			expect(t, "after the crash", values, "d e f")
			expect(t, "truncation", truncatedAt, test.truncatedAt)
		})
	}
}
