package storage

import (
	"bytes"
	"slices"
	"sync"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// MaxQueuedBatchBytes is the largest batch for Queue. Copying a larger one costs too much of the write that it saves.
	MaxQueuedBatchBytes = 4 << 10
	maxQueuedAppends    = 64
)

type queuedState uint8

const (
	queuedWaiting queuedState = iota
	queuedWritten
	queuedAlone // it needs an append of its own, which also finds the error, if there is one
)

// QueuedAppend is an append that may share its write with others. The log's lock guards it between Queue and Finish.
type QueuedAppend struct {
	log      *Log
	batch    wire.Batch // borrowed until Finish returns
	state    queuedState
	appended Appended
}

var sharedWriteBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Queue begins an Append of a small batch, which q.Finish must end. From now on any goroutine may write the batch. Appends
// that are queued together have no order among themselves.
func (l *Log) Queue(q *QueuedAppend, batch []byte) {
	*q = QueuedAppend{log: l, batch: batch}
	if len(batch) > MaxQueuedBatchBytes || !isAppendable(batch) || q.batch.IsTransactional() {
		q.state = queuedAlone
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.appendQueue = append(l.appendQueue, q); len(l.appendQueue) == maxQueuedAppends {
		l.writeQueue()
	}
}

// Finish returns what Append would have. The first to finish writes for all who are queued.
func (q *QueuedAppend) Finish() (Appended, error) {
	if q.settle() == queuedAlone {
		return q.log.Append(q.batch)
	}
	q.log.store.producers.enforce()
	return q.appended, nil
}

func (q *QueuedAppend) settle() queuedState {
	q.log.mu.Lock()
	defer q.log.mu.Unlock()
	if q.state == queuedWaiting {
		q.log.writeQueue()
	}
	return q.state
}

// writeQueue empties the queue. It makes one write of the batches that simply follow in the active segment, and
// leaves every other case, and every failure, to their own appends. The caller holds l.mu.
func (l *Log) writeQueue() {
	queue := l.appendQueue
	l.appendQueue = queue[:0]
	defer clear(queue)
	for _, q := range queue {
		q.state = queuedAlone
	}
	if len(queue) < 2 || len(l.segments) == 0 || l.active().Size == 0 {
		return
	}
	buffer := sharedWriteBuffers.Get().(*[]byte)
	defer sharedWriteBuffers.Put(buffer)
	config, now := l.config.Load(), l.store.nowMillis()
	sharing, joined, next := queue[:0], (*buffer)[:0], l.next
	for _, q := range queue {
		// A producer's state moves on only after the write, so its second batch could not be judged yet.
		id := q.batch.ProducerID()
		if id >= 0 && slices.ContainsFunc(sharing, func(other *QueuedAppend) bool { return other.batch.ProducerID() == id }) {
			continue
		}
		if original, err := l.admit(q.batch, anySequence, next-l.next, now); err != nil || original.Duplicate {
			continue
		}
		l.stamp(q.batch, next)
		if l.active().tooFullFor(q.batch, len(joined), config, now) {
			continue
		}
		sharing, joined, next = append(sharing, q), append(joined, q.batch...), q.batch.NextOffset()
	}
	*buffer = joined
	if len(sharing) == 0 {
		return
	}
	// What a failed write has left whole counts as appended. Were it cut off and written again
	// in another order, a power cut that undid the cut could bring back a second copy.
	s := l.active()
	err := s.put(joined)
	for _, q := range sharing {
		if err != nil && !s.continuesWith(q.batch) {
			break
		}
		q.state, q.appended = queuedWritten, l.noteWritten(q.batch, l.end, config, now)
	}
	_ = s.trimRagged() // tried again before anything else is written
	l.wakeWatchers()
}

// continuesWith reads the file, since the count that os.File.WriteAt returns with an error can be too low.
func (s *segment) continuesWith(batch []byte) bool {
	found := make([]byte, len(batch))
	err := s.data.use(func(file filesystem.File) error {
		_, err := file.ReadAt(found, s.Size)
		return err
	})
	return err == nil && bytes.Equal(found, batch)
}
