package storage

import (
	"container/list"
	"errors"

	"github.com/headgate-kafka/headgate/wire"
)

// A transaction is open in a log from its first batch there to its marker. The
// log only follows that: who may write, and how a transaction ends, is for the
// coordinator to decide, which also bounds how many are open.

// OpenTransaction has batches in a log, and no marker yet.
type OpenTransaction struct {
	ProducerID    int64
	ProducerEpoch int16
	FirstOffset   int64
}

// openTransaction's layout is part of the checkpoint's format.
type openTransaction struct {
	OpenTransaction
	Position int64 // of its first batch, in the segment that holds it
	// After is where the log ended before that batch. It is the first offset, unless a gap lies between.
	After int64
}

// openTransactions is one log's. The log's lock guards it, and nil holds none.
type openTransactions struct {
	byProducer map[int64]*list.Element
	inOrder    list.List // of *openTransaction, oldest first
}

func newOpenTransactions(saved []openTransaction) *openTransactions {
	all := &openTransactions{byProducer: map[int64]*list.Element{}}
	for _, open := range saved {
		all.add(open)
	}
	return all
}

func (all *openTransactions) add(open openTransaction) {
	all.byProducer[open.ProducerID] = all.inOrder.PushBack(&open)
}

func transactionIn(element *list.Element) *openTransaction {
	if element == nil {
		return nil
	}
	open, _ := element.Value.(*openTransaction)
	return open
}

func (all *openTransactions) of(producerID int64) *openTransaction {
	if all == nil {
		return nil
	}
	return transactionIn(all.byProducer[producerID])
}

func (all *openTransactions) oldest() *openTransaction {
	if all == nil {
		return nil
	}
	return transactionIn(all.inOrder.Front())
}

func (all *openTransactions) snapshot() []openTransaction {
	if all == nil {
		return nil
	}
	copies := make([]openTransaction, 0, all.inOrder.Len())
	for element := all.inOrder.Front(); element != nil; element = element.Next() {
		copies = append(copies, *transactionIn(element))
	}
	return copies
}

// follow takes in a transactional batch, given its position and where the log
// ended before it. If the batch aborts a transaction, it returns that.
func (all *openTransactions) follow(batch wire.Batch, position, after int64) (abort, bool) {
	id := batch.ProducerID()
	element := all.byProducer[id]
	if !batch.IsControl() {
		if element == nil {
			all.add(openTransaction{OpenTransaction{id, batch.ProducerEpoch(), batch.BaseOffset()}, position, after})
		}
		return abort{}, false
	}
	marker, ok := batch.Marker()
	if !ok || element == nil {
		return abort{}, false
	}
	ended := abort{producerID: id, first: transactionIn(element).FirstOffset, last: batch.BaseOffset(), stable: batch.NextOffset()}
	all.inOrder.Remove(element)
	delete(all.byProducer, id)
	if oldest := all.oldest(); oldest != nil {
		ended.stable = oldest.FirstOffset
	}
	return ended, !marker.Commit
}

// followTransactions takes in the batch that now ends a segment. The caller holds l.mu.
func (l *Log) followTransactions(s *segment, batch wire.Batch, after int64) {
	if !batch.IsTransactional() {
		return
	}
	if l.transactions == nil {
		l.transactions = newOpenTransactions(nil)
	}
	if ended, aborted := l.transactions.follow(batch, s.Size-int64(batch.Size()), after); aborted {
		l.abortsOf(s).add(ended)
	}
}

// replayTransactions reads segments again, to learn what was open at their end. It passes on each
// transaction that they abort, and reads on after damage. The caller holds l.mu.
func (l *Log) replayTransactions(segments []*segment, aborted func(*segment, abort)) (*openTransactions, error) {
	all := newOpenTransactions(nil)
	var failures error
	for _, s := range segments {
		v, err := l.viewOf(s)
		if err == nil {
			reader := v.scanner()
			err = reader.each(func(batch wire.Batch) error {
				if !batch.IsTransactional() {
					return nil
				}
				if ended, ok := all.follow(batch, reader.position, reader.floor); ok {
					aborted(s, ended)
				}
				return nil
			})
			reader.close()
			v.release()
		}
		failures = errors.Join(failures, err)
	}
	return all, failures
}

// stableOffset must be called with l.mu held.
func (l *Log) stableOffset() int64 {
	if oldest := l.transactions.oldest(); oldest != nil {
		return max(oldest.After, l.start)
	}
	return l.end
}

// StableOffset returns the last stable offset: every transaction with a batch below it has ended.
func (l *Log) StableOffset() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stableOffset()
}

// OpenTransactions returns those that have no marker yet, oldest first.
func (l *Log) OpenTransactions() []OpenTransaction {
	l.mu.Lock()
	defer l.mu.Unlock()
	var all []OpenTransaction
	for _, open := range l.transactions.snapshot() {
		all = append(all, open.OpenTransaction)
	}
	return all
}

// OpenTransactionOf returns a producer's transaction, if it has one open.
func (l *Log) OpenTransactionOf(producerID int64) (OpenTransaction, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if open := l.transactions.of(producerID); open != nil {
		return open.OpenTransaction, true
	}
	return OpenTransaction{}, false
}

// AppendMarker ends a producer's transaction, if it has one open, and raises its epoch to the marker's.
func (l *Log) AppendMarker(marker wire.Marker) (Appended, error) {
	return l.appendChecked(marker.Batch(make([]byte, 0, wire.MarkerSize), l.store.nowMillis()), l.config.Load(), anySequence)
}
