package broker

import (
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func (c *connection) newProducerID() int64 {
	c.t.Helper()
	response := ask[*kmsg.InitProducerIDResponse](c, &kmsg.InitProducerIDRequest{Version: 5, ProducerID: -1, ProducerEpoch: -1})
	expectCode(c.t, "InitProducerId", response.ErrorCode, wire.None)
	expect(c.t, "epoch", response.ProducerEpoch, 0)
	return response.ProducerID
}

func TestSequenceRules(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	for sequence := int32(0); sequence < 12; sequence += 2 {
		c.produce("t", fromProducer(batchOf(t, "a", "b"), 1, 3, sequence))
	}
	for _, step := range []struct {
		name     string
		producer int64
		epoch    int16
		sequence int32
		code     wire.ErrorCode
		offset   int64
	}{
		{"the last batch again", 1, 3, 10, wire.None, 10},
		{"the fifth last again", 1, 3, 2, wire.None, 2},
		{"the sixth last again", 1, 3, 0, wire.OutOfOrderSequenceNumber, -1},
		{"an overlap", 1, 3, 11, wire.OutOfOrderSequenceNumber, -1},
		{"a gap", 1, 3, 13, wire.OutOfOrderSequenceNumber, -1},
		{"an older epoch", 1, 2, 12, wire.InvalidProducerEpoch, -1},
		{"a newer epoch that continues", 1, 4, 12, wire.OutOfOrderSequenceNumber, -1},
		{"a newer epoch from 0", 1, 4, 0, wire.None, 12},
		{"an unknown producer, wrapping within its batch", 2, 0, math.MaxInt32, wire.None, 14},
		{"after the wrap", 2, 0, 1, wire.None, 16},
	} {
		result := c.tryProduce("t", fromProducer(batchOf(t, "a", "b"), step.producer, step.epoch, step.sequence))
		expectCode(t, step.name, result.ErrorCode, step.code)
		expect(t, step.name, result.BaseOffset, step.offset)
	}
	expect(t, "end", c.listOffset("t", latestOffset).Offset, 18)
}

// A producer goes on counting when its topic is deleted and created again.
func TestNeverWrittenPartitionTakesAnySequence(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	expectCode(t, "sequence 5", c.tryProduce("t", fromProducer(batchOf(t, "a"), 1, 0, 5)).ErrorCode, wire.None)
}

// A retry that is refused makes the client bump its epoch and write a second copy.
func TestRetryAfterAKillGetsTheOriginalOffset(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchOf(t, "first"))
	batch := fromProducer(batchOf(t, "once"), c.newProducerID(), 0, 0)
	c.produce("t", batch)

	s.restartOn(t, s.disk.AfterKill())
	c = s.dial(t)
	expect(t, "offset", c.produce("t", batch), 1)
	expect(t, "log", valuesIn(t, c.fetch("t", 0).RecordBatches), "first once")
}

// An idle librdkafka producer goes on counting after the server has forgotten it.
func TestExpiredProducerMayContinue(t *testing.T) {
	s := startServer(t, func(config *Config) { config.ProducerExpiration = time.Millisecond })
	c := s.dial(t)
	c.createTopic("t", 1)
	c.produce("t", fromProducer(batchOf(t, "a"), 1, 0, 0))
	eventually(t, "sequence 7 is accepted", func() bool {
		must(t, s.broker.store.Maintain())
		return c.tryProduce("t", fromProducer(batchOf(t, "b"), 1, 0, 7)).ErrorCode == 0
	})
	expect(t, "log", valuesIn(t, c.fetch("t", 0).RecordBatches), "a b")
}

func TestProducerIDsAreNeverReissued(t *testing.T) {
	s := startServer(t)
	issued := make(map[int64]bool)
	for seed := range uint64(3) {
		c := s.dial(t)
		for range 3 {
			id := c.newProducerID()
			expect(t, "a new id", id >= 0 && !issued[id], true)
			issued[id] = true
		}
		s.restartOn(t, s.disk.AfterPowerCut(seed))
	}
}
