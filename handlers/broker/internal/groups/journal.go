package groups

import (
	"iter"
	"strconv"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// OffsetsTopic holds the groups and their offsets. Only the coordinator may write, alter or delete it.
const OffsetsTopic = "__consumer_offsets"

const (
	// segmentBytes is small, because the active segment is never compacted and every start reads it.
	segmentBytes = 32 << 20
	// maxBatchBytes bounds one commit and one group's record. Longer runs of tombstones take several batches.
	maxBatchBytes = segmentBytes / 2
	// maxKeptBufferBytes bounds the scratch space that is kept between writes.
	maxKeptBufferBytes = 64 << 10
)

// A record with a nil value is a tombstone.
type record struct{ key, value []byte }

func only(r record) iter.Seq[record] { return func(yield func(record) bool) { yield(r) } }

// The journal writes OffsetsTopic. Like Kafka, it creates the topic when it is first needed.
type journal struct {
	store   *storage.Store
	log     *storage.Log // nil while the topic does not exist
	end     int64        // the offset after the last record
	builder wire.BatchBuilder
	buffer  []byte
}

func (j *journal) append(nowMillis int64, records iter.Seq[record]) error {
	j.builder.Reset(j.buffer[:0])
	for r := range records {
		if j.builder.Count() > 0 && j.builder.Size()+len(r.key)+len(r.value) > maxBatchBytes {
			if err := j.flush(); err != nil {
				return err
			}
		}
		j.builder.Add(nowMillis, r.key, r.value, wire.Headers{})
	}
	return j.flush()
}

func (j *journal) flush() error {
	if j.builder.Count() == 0 {
		return nil
	}
	defer func() { j.builder.Reset(j.buffer[:0]) }()
	if j.log == nil {
		topic, err := j.store.CreateTopic(OffsetsTopic, 1, map[string]string{
			"cleanup.policy": "compact",
			"segment.bytes":  strconv.Itoa(segmentBytes),
		})
		if err != nil {
			return err
		}
		j.log = topic.Partition(0)
	}
	batch, err := j.builder.Finish(wire.Uncompressed)
	if err != nil {
		return err
	}
	if cap(batch) <= maxKeptBufferBytes {
		j.buffer = batch
	}
	appended, err := j.log.Append(batch)
	if err == nil {
		j.end = appended.NextOffset
	}
	return err
}

// write appends records without waiting for the disk.
func (c *Coordinator) write(records iter.Seq[record]) wire.ErrorCode {
	if c.closed {
		return unavailable
	}
	return c.verdict(c.journal.append(c.nowMillis(), records))
}

// whenDurable calls done, outside the lock, once all that has been written so far is on disk or cannot be.
func (c *Coordinator) whenDurable(done func(wire.ErrorCode)) {
	log, end := c.journal.log, c.journal.end
	if end == 0 {
		post(c, done, wire.None)
		return
	}
	c.outbox = append(c.outbox, func() { log.AfterSync(end, func(err error) { done(c.verdict(err)) }) })
}

func (c *Coordinator) verdict(err error) wire.ErrorCode {
	if err == nil {
		return wire.None
	}
	c.warnings.Error().Err(err).Msg("cannot write " + OffsetsTopic)
	return unavailable
}

// saveMembers records the generation, so that a restart costs no rebalance, and then calls done outside the lock. It
// does so after a failure too: consumers must be able to go on reading from a full disk, and at worst they rejoin.
func (c *Coordinator) saveMembers(g *group, done func()) {
	saved := groupRecord(g, g.roster())
	if len(saved.value) > maxBatchBytes {
		saved = groupRecord(g, nil)
	}
	_ = c.write(only(saved)) // it logs its own failure
	c.whenDurable(func(wire.ErrorCode) { done() })
}
