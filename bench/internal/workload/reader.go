package workload

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	firstFetchVersion = 4
	fetchWait         = 500 * time.Millisecond // Java's default
	// maxOversizeBatchBytes allows for the first batch of a response, which comes whole whatever was asked for.
	maxOversizeBatchBytes = 128 << 20
)

// lossTimeout is how long reading back may make no progress before the rest counts as lost.
const lossTimeout = 15 * time.Second

// A reader fetches on one connection, and checks that each record is whole and the next of its lane. It belongs
// to its thread.
type reader struct {
	*link
	run      *Run
	cursors  []*cursor // in the order of the request's partitions
	request  *kmsg.FetchRequest
	response kmsg.FetchResponse

	following    bool
	lastProgress time.Time
	failure      error
	done         func(error) // set once the reader is to stop at the cursors' ends
}

type cursor struct {
	partition   *partition
	offset, end int64
	sequences   map[uint32]uint32 // the next, by lane
}

func newReader(run *Run, link *link, partitions []*partition) *reader {
	r := &reader{link: link, run: run, request: kmsg.NewPtrFetchRequest()}
	r.request.MaxWaitMillis, r.request.MinBytes = int32(fetchWait.Milliseconds()), 1
	r.request.MaxBytes = int32(run.config.FetchBytes)
	r.request.Topics = []kmsg.FetchRequestTopic{{Topic: run.topic.name}}
	for _, p := range partitions {
		r.cursors = append(r.cursors, &cursor{partition: p, offset: p.start, end: math.MaxInt64, sequences: make(map[uint32]uint32)})
	}
	return r
}

// call returns a Fetch that can be sent again and again, each time from where the cursors are.
func (r *reader) call(done func(records int, err error)) client.Call {
	return client.Call{
		Key: wire.Fetch, Versions: wire.VersionRange{Min: firstFetchVersion, Max: lastNamedVersion}, Wait: fetchWait,
		Encode: r.encode,
		Done: func(version int16, body []byte, err error) {
			records := 0
			if err == nil {
				records, err = r.receive(version, body)
			}
			done(records, err)
		},
	}
}

func (r *reader) encode(body []byte, version int16) []byte {
	// A response fills from its first partition on, so they take turns at being first.
	first := r.cursors[0]
	r.cursors = append(slices.Delete(r.cursors, 0, 1), first)
	topic := &r.request.Topics[0]
	topic.Partitions = topic.Partitions[:0]
	for _, c := range r.cursors {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = c.partition.index, c.offset, r.request.MaxBytes
		topic.Partitions = append(topic.Partitions, wanted)
	}
	r.request.Version = version
	return r.request.AppendTo(body)
}

func (r *reader) receive(version int16, body []byte) (records int, err error) {
	r.response.Version = version
	if err := wire.Decode(&r.response, body); err != nil {
		return 0, fmt.Errorf("a Fetch response: %w", err)
	}
	if err := wire.ErrorCode(r.response.ErrorCode).Err(); err != nil {
		return 0, fmt.Errorf("fetching: %w", err)
	}
	var arrived time.Duration
	if r.run.config.Kind == EndToEnd {
		arrived = r.recorder.Now()
	}
	for _, topic := range r.response.Topics {
		for _, fetched := range topic.Partitions {
			index := slices.IndexFunc(r.cursors, func(c *cursor) bool { return c.partition.index == fetched.Partition })
			if index < 0 {
				return 0, fmt.Errorf("a Fetch response holds partition %d, which was not asked for", fetched.Partition)
			}
			c := r.cursors[index]
			before := c.offset
			err = wire.ErrorCode(fetched.ErrorCode).Err()
			if err == nil {
				err = r.checkBatches(c, fetched.RecordBatches, arrived)
			}
			if err != nil {
				return 0, fmt.Errorf("partition %d, offset %d: %w", fetched.Partition, c.offset, err)
			}
			records += int(c.offset - before)
		}
	}
	return records, nil
}

func (r *reader) checkBatches(c *cursor, data []byte, arrived time.Duration) error {
	for len(data) > 0 {
		batch, rest, err := wire.NextBatch(data)
		if errors.Is(err, wire.ErrTruncated) {
			return nil // a broker may cut the last batch short
		} else if err != nil {
			return err
		}
		if err := batch.Verify(); err != nil {
			return err
		}
		if batch.IsControl() && r.run.config.Kind == Transact {
			if err := c.passCommit(batch); err != nil {
				return err
			}
			data = rest
			continue
		}
		var last stamp
		for record, err := range batch.Records() {
			if err != nil {
				return err
			}
			last, err = c.advance(record, r.run.corpus)
			if err != nil {
				return err
			}
		}
		if r.run.config.Kind == EndToEnd {
			r.recorder.Complete(last.intended, arrived, int(batch.Count()), int(batch.Count())*r.run.config.RecordBytes)
		}
		data = rest
	}
	return nil
}

func (c *cursor) advance(record wire.Record, corpus corpus) (stamp, error) {
	s, whole := corpus.check(record.Value)
	switch want := c.sequences[s.lane]; {
	case !whole:
		return s, errors.New("the record is damaged, or another producer wrote it")
	case record.Offset != c.offset:
		return s, fmt.Errorf("the record has offset %d", record.Offset)
	case s.sequence != want:
		return s, fmt.Errorf("records were lost, doubled or reordered: number %d of a stream came in place of %d", s.sequence, want)
	}
	c.sequences[s.lane]++
	c.offset++
	return s, nil
}

// addFetchSlot makes the reader go over the stored records again and again.
func (r *reader) addFetchSlot() {
	s := r.addSlot()
	call := r.call(func(records int, err error) {
		for _, c := range r.cursors {
			if c.offset >= c.end {
				c.offset = c.partition.start
				clear(c.sequences)
			}
		}
		if records == 0 && err == nil {
			err = errors.New("a Fetch of acknowledged records came back empty")
		}
		s.complete(records, records*r.run.config.RecordBytes, err)
	})
	s.send = func() { r.conn.Send(call) }
}

// follow keeps a Fetch waiting at the broker, until readToEnd.
func (r *reader) follow(started func(error)) {
	var call client.Call
	call = r.call(func(records int, err error) {
		if records > 0 {
			r.lastProgress = time.Now()
		}
		r.failure = err
		if err != nil {
			r.fail(err)
		}
		settled := r.settle()
		if !settled && err == nil {
			r.conn.Send(call)
		}
	})
	r.following = true
	r.conn.Send(call)
	started(nil)
}

// readToEnd calls done once all that was written has been read and checked.
func (r *reader) readToEnd(done func(error)) {
	r.done, r.lastProgress = done, time.Now()
	settled := r.settle()
	if !settled && !r.following {
		r.follow(func(error) {})
	}
}

// settle calls done if the outcome is known, and reports whether it is.
func (r *reader) settle() bool {
	if r.done == nil {
		return false
	}
	var missing int64
	for _, c := range r.cursors {
		missing += max(c.end-c.offset, 0)
	}
	err := r.failure
	if err == nil && missing > 0 {
		if time.Since(r.lastProgress) < lossTimeout {
			return false
		}
		err = fmt.Errorf("%d records that were written never came back", missing)
	}
	r.done(err)
	r.done = func(error) {} // a Fetch may still be waiting
	return true
}
