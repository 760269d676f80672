package consumer

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	fetchVersion    = 12 // the last to name topics
	fetchWaitMillis = 500
	// A broker sends the first batch of a response whole, whatever its size, so these limits hold no record back.
	fetchBytes     = 16 << 20
	partitionBytes = 1 << 20
)

var errUnanswered = wire.Errorf(wire.NetworkException, "the response left the partition out")

func isolationLevel(committed bool) int8 {
	if committed {
		return 1
	}
	return 0
}

// send has handle take the response. Handle takes each cursor that was answered out of the map, and the rest fail.
func (c *consumer) send(leader int32, cursors []*cursor, request kmsg.Request, handle func(kmsg.Response, map[int32]*cursor) error) {
	unanswered := make(map[int32]*cursor, len(cursors))
	for _, at := range cursors {
		at.busy, unanswered[at.partition] = true, at
	}
	c.busy[leader] = true
	c.client.Send(leader, request).OnDone(func(response kmsg.Response, err error) {
		delete(c.busy, leader)
		if err == nil && c.err == nil {
			err = cmp.Or(handle(response, unanswered), errUnanswered)
		}
		for _, at := range cursors {
			at.busy = false
			if unanswered[at.partition] != nil && c.err == nil {
				c.fail(at, err)
			}
		}
	})
}

func (c *consumer) listOffsets(leader int32, cursors []*cursor) {
	committed := cursors[0].lookups[0].committed // a request has one level, so the others wait for the next
	cursors = slices.DeleteFunc(cursors, func(at *cursor) bool { return at.lookups[0].committed != committed })
	topic := kmsg.ListOffsetsRequestTopic{Topic: c.Topic}
	for _, at := range cursors {
		partition := kmsg.NewListOffsetsRequestTopicPartition()
		partition.Partition, partition.Timestamp = at.partition, at.lookups[0].time
		topic.Partitions = append(topic.Partitions, partition)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = isolationLevel(committed)
	request.Topics = append(request.Topics, topic)
	c.send(leader, cursors, request, func(response kmsg.Response, unanswered map[int32]*cursor) error {
		for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
			for _, answer := range topic.Partitions {
				if at := unanswered[answer.Partition]; at != nil && c.err == nil {
					delete(unanswered, at.partition)
					c.listed(at, answer)
				}
			}
		}
		return nil
	})
}

func (c *consumer) listed(at *cursor, answer kmsg.ListOffsetsResponseTopicPartition) {
	if err := wire.ErrorCode(answer.ErrorCode).Err(); err != nil {
		c.fail(at, err)
		return
	}
	c.succeed(at)
	var notice string
	notice, c.err = at.found(answer.Offset)
	if notice != "" {
		c.notify(at, notice)
	}
}

func (c *consumer) fetch(leader int32, cursors []*cursor) {
	// A broker fills a response in the order of the request, so a fixed order could starve the last partitions.
	rand.Shuffle(len(cursors), func(i, j int) { cursors[i], cursors[j] = cursors[j], cursors[i] })
	topic := kmsg.FetchRequestTopic{Topic: c.Topic}
	for _, at := range cursors {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = at.partition, at.offset, partitionBytes
		topic.Partitions = append(topic.Partitions, partition)
	}
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MaxWaitMillis, request.MinBytes, request.MaxBytes = fetchVersion, fetchWaitMillis, 1, fetchBytes
	request.IsolationLevel = isolationLevel(!c.ReadUncommitted)
	request.Topics = append(request.Topics, topic)
	c.send(leader, cursors, request, func(response kmsg.Response, unanswered map[int32]*cursor) error {
		fetched := response.(*kmsg.FetchResponse)
		for _, topic := range fetched.Topics {
			for _, answer := range topic.Partitions {
				if at := unanswered[answer.Partition]; at != nil && c.err == nil {
					delete(unanswered, at.partition)
					c.fetched(at, answer)
				}
			}
		}
		return wire.ErrorCode(fetched.ErrorCode).Err()
	})
}

func (c *consumer) fetched(at *cursor, answer kmsg.FetchResponseTopicPartition) {
	switch code := wire.ErrorCode(answer.ErrorCode); code {
	case wire.None:
		c.succeed(at)
		c.err = c.readBatches(at, answer.RecordBatches, newAborts(answer.AbortedTransactions))
	case wire.OffsetOutOfRange:
		at.lookups = []lookup{logStart}
	default:
		c.fail(at, code)
	}
}

func (c *consumer) readBatches(at *cursor, data []byte, aborted aborts) error {
	for len(data) > 0 {
		batch, rest, err := wire.NextBatch(data)
		if errors.Is(err, wire.ErrTruncated) {
			return nil // a response may end inside a batch, and the next begins with it
		}
		if err == nil {
			err = batch.Verify()
		}
		if err != nil {
			return fmt.Errorf("partition %d, offset %d: %w", at.partition, at.offset, err)
		}
		aborted.advance(batch)
		if !batch.IsControl() && !aborted.covers(batch) { // a transaction's marker takes an offset, and is not a record
			if err := c.readRecords(at, batch); err != nil {
				return err
			}
		}
		at.offset, data = max(at.offset, batch.NextOffset()), rest // past the records that compaction has removed, too
	}
	return nil
}

func (c *consumer) readRecords(at *cursor, batch wire.Batch) error {
	for record, err := range batch.Records() {
		if err != nil {
			return fmt.Errorf("partition %d, offset %d: %w", at.partition, batch.BaseOffset(), err)
		}
		if !at.wants(record.Offset) || c.StopAtEnd && record.Offset >= at.end {
			continue
		}
		if err := c.sink.Write(at.partition, record); err != nil {
			return err
		}
		c.written++
		if c.written == c.Limit {
			return errLimitReached
		}
	}
	return nil
}
