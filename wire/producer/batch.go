package producer

import (
	"time"

	"github.com/headgate-kafka/headgate/wire"
)

// A message is a serialized record. Its bytes are borrowed for the send.
type message struct {
	timestamp  int64
	key, value []byte
	headers    wire.Headers
}

// A recipient is who gets a record's outcome: a callback, a synchronous send, or neither.
type recipient struct {
	callback func(Result, error)
	waiter   chan outcome
}

type outcome struct {
	result Result
	err    error
}

// A batchState is where a batch is on its way. A retry takes it from inFlight back to sealed, and it may reach ended
// from any state.
type batchState uint8

const (
	open        batchState = iota // callers may append to it, if it is its partition's last
	compressing                   // a goroutine has its builder
	sealed                        // it waits to be sent
	inFlight                      // a request has it
	ended                         // its outcome is known, and waits for those of the batches before it
)

// A batch is a run of one partition's records, which succeed or fail together. The pipeline's lock guards it while it
// is open. From then on it is the loop's, and at last the deliverer's.
type batch struct {
	partition *partition
	serial    uint64
	state     batchState
	created   time.Time
	urgent    bool // it does not linger

	builder wire.BatchBuilder
	encoded wire.Batch // nil until the builder has been finished

	recipients         []recipient // by record
	callbacks, waiters int         // how many of them are of each kind
	queuedBytes        int         // what it counts for in the queue

	numbered bool // it has a sequence number in its partition's present epoch
	identity identity
	sequence int32

	baseOffset int64
	err        error
	// abandoned means that it ended while a request or a goroutine still had its bytes, so they are not used again.
	abandoned bool
}

func (b *batch) add(m *message, to recipient) (grown int) {
	b.builder.Add(m.timestamp, m.key, m.value, m.headers)
	b.recipients = append(b.recipients, to)
	if to.callback != nil {
		b.callbacks++
	} else if to.waiter != nil {
		b.waiters++
	}
	grown = b.builder.Size() - b.queuedBytes
	b.queuedBytes += grown
	return grown
}

// end fixes the outcome. The offset is that of the first record, or -1.
func (b *batch) end(baseOffset int64, err error) {
	if b.state != ended {
		b.abandoned = b.state == inFlight || b.state == compressing
		b.state, b.baseOffset, b.err = ended, baseOffset, err
	}
}

func (b *batch) result(index int) Result {
	result := Result{Topic: b.partition.topic.name, Partition: b.partition.index, Offset: -1}
	if b.baseOffset >= 0 {
		result.Offset = b.baseOffset + int64(index)
	}
	return result
}

// split returns two sealed batches that hold b's records under b's sequence numbers, so that the batches after it
// need no change.
func (b *batch) split() ([]*batch, error) {
	halves := make([]*batch, 2)
	middle := len(b.recipients) / 2
	for i := range halves {
		halves[i] = &batch{
			partition: b.partition, serial: b.serial, state: sealed, created: b.created,
			numbered: b.numbered, identity: b.identity, sequence: addSequence(b.sequence, i*middle),
		}
	}
	index := 0
	for record, err := range b.encoded.Records() {
		if err != nil {
			return nil, err
		}
		m := message{timestamp: record.Timestamp, key: record.Key, value: record.Value, headers: record.Headers}
		halves[min(index/middle, 1)].add(&m, b.recipients[index])
		index++
	}
	halves[1].queuedBytes = b.queuedBytes - halves[0].queuedBytes
	return halves, nil
}

// reset empties the batch, and keeps its memory.
func (b *batch) reset() {
	clear(b.recipients)
	buffer := b.encoded
	*b = batch{recipients: b.recipients[:0]}
	b.builder.Reset(buffer)
}
