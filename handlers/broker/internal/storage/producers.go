package storage

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	// rememberedBatches is how many requests an idempotent producer may have in flight.
	rememberedBatches = 5
	// maxProducers bounds one log's producers, and so how long a checkpoint holds its appends up.
	maxProducers = 1 << 16
	// anySequence stands for a next sequence number that is not known.
	anySequence = -1
)

// markerHistory says whether a log has ended a transaction of a producer's. Its values are part of the checkpoint's format.
type markerHistory uint8

const (
	noMarker markerHistory = iota
	markerIsEarlier
	markerIsLast
)

// producer is what a log knows of an idempotent producer. Most send a partition
// only one batch, so the list grows as it is needed.
type producer struct {
	id           int64
	lastSeen     int64           // by our clock: a record's timestamp may be years old
	batches      []producedBatch // oldest first
	nextSequence int32
	epoch        int16
	marker       markerHistory
}

type producedBatch struct {
	firstSequence, lastSequence int32
	baseOffset, maxTimestamp    int64
}

func (b producedBatch) nextOffset() int64 {
	return b.baseOffset + int64((b.lastSequence-b.firstSequence)&math.MaxInt32) + 1
}

// producers is one log's. It has its own lock, so that the budget can take from
// it while the log waits for the disk or is being recovered.
type producers struct {
	budget *producerBudget

	mu   sync.Mutex
	byID map[int64]*producer
}

// admit returns the original if batch is a duplicate, or says why it may not be
// appended. Otherwise it notes that batch must come next: should the write fail,
// a new producer's second batch cannot overtake its first.
func (all *producers) admit(batch wire.Batch, firstSequence int32, now int64) (original Appended, err error) {
	if batch.ProducerID() < 0 || !isSequenced(batch) {
		return Appended{}, nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	var want int32
	switch p := all.byID[batch.ProducerID()]; {
	case p == nil:
		want = anySequence // it may have expired, or its topic been made anew
	case batch.ProducerEpoch() > p.epoch:
		want = 0
	case batch.ProducerEpoch() < p.epoch:
		return Appended{}, fmt.Errorf("%w: producer %d sent epoch %d after %d", ErrStaleProducerEpoch, p.id, batch.ProducerEpoch(), p.epoch)
	default:
		for _, old := range p.batches {
			if old.firstSequence == batch.BaseSequence() && old.lastSequence == batch.LastSequence() {
				return Appended{BaseOffset: old.baseOffset, NextOffset: old.nextOffset(), MaxTimestamp: old.maxTimestamp, Duplicate: true}, nil
			}
		}
		want = p.nextSequence
	}
	if want == anySequence {
		want = firstSequence
	}
	if want != anySequence && batch.BaseSequence() != want {
		return Appended{}, fmt.Errorf("%w: producer %d sent %d, and %d is next", ErrOutOfOrderSequence, batch.ProducerID(), batch.BaseSequence(), want)
	}
	all.expect(batch, now)
	return Appended{}, nil
}

// isSequenced is false for what a coordinator writes in a producer's name: markers, and a transaction's offsets.
func isSequenced(batch wire.Batch) bool { return batch.BaseSequence() >= 0 || !batch.IsTransactional() }

// recordUnsequenced must be called with all.mu held.
func (all *producers) recordUnsequenced(batch wire.Batch, now int64) {
	p := all.byID[batch.ProducerID()]
	switch {
	case p == nil:
		p = &producer{id: batch.ProducerID(), epoch: batch.ProducerEpoch(), nextSequence: anySequence}
		all.add(p)
	case batch.ProducerEpoch() > p.epoch:
		p.epoch, p.batches, p.nextSequence = batch.ProducerEpoch(), p.batches[:0], 0
	}
	p.lastSeen = now
	if batch.IsControl() {
		p.marker = markerIsLast
	}
}

// expect must be called with all.mu held.
func (all *producers) expect(batch wire.Batch, now int64) *producer {
	p := all.byID[batch.ProducerID()]
	if p == nil {
		p = &producer{id: batch.ProducerID()}
		all.add(p)
	}
	if p.epoch != batch.ProducerEpoch() {
		p.epoch, p.batches = batch.ProducerEpoch(), p.batches[:0]
	}
	p.nextSequence, p.lastSeen = batch.BaseSequence(), now
	return p
}

// record notes that batch is in the log.
func (all *producers) record(batch wire.Batch, now int64) {
	if batch.ProducerID() < 0 {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if !isSequenced(batch) {
		all.recordUnsequenced(batch, now)
		return
	}
	p := all.expect(batch, now)
	p.marker = min(p.marker, markerIsEarlier)
	switch count := len(p.batches); {
	case count == rememberedBatches:
		p.batches = slices.Delete(p.batches, 0, 1)
	case count == cap(p.batches):
		p.batches = append(make([]producedBatch, 0, count+1), p.batches...)
		all.budget.used.Add(producedBatchBytes)
	}
	p.batches = append(p.batches, producedBatch{batch.BaseSequence(), batch.LastSequence(), batch.BaseOffset(), batch.MaxTimestamp()})
	p.nextSequence = (batch.LastSequence() + 1) & math.MaxInt32
}

// restore takes in a producer from a checkpoint.
func (all *producers) restore(p *producer) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID[p.id] == nil {
		all.add(p)
	}
}

// add must be called with all.mu held.
func (all *producers) add(p *producer) {
	if len(all.byID) >= maxProducers {
		cutoff, ties := idlestQuarter(all.appendLastSeen(nil))
		all.removeIdle(cutoff, ties)
	}
	if all.byID == nil {
		all.byID = map[int64]*producer{}
		all.budget.join(all)
	}
	all.byID[p.id] = p
	all.budget.used.Add(p.bytes())
}

// appendLastSeen must be called with all.mu held.
func (all *producers) appendLastSeen(times []int64) []int64 {
	for _, p := range all.byID {
		times = append(times, p.lastSeen)
	}
	return times
}

// snapshot returns copies.
func (all *producers) snapshot() []producer {
	all.mu.Lock()
	defer all.mu.Unlock()
	copies := make([]producer, 0, len(all.byID))
	for _, p := range all.byID {
		twin := *p
		twin.batches = slices.Clone(p.batches)
		copies = append(copies, twin)
	}
	return copies
}

// expire forgets those not seen since cutoff, and reports whether there were any.
func (all *producers) expire(cutoff int64) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.remove(func(p *producer) bool { return p.lastSeen <= cutoff })
}

func (all *producers) clear() { all.expire(math.MaxInt64) }

// forgetFrom undoes the batches from offset on, which may no longer be in the log.
func (all *producers) forgetFrom(offset int64) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.remove(func(p *producer) bool {
		if first := slices.IndexFunc(p.batches, func(b producedBatch) bool { return b.baseOffset >= offset }); first >= 0 {
			p.nextSequence, p.batches = p.batches[first].firstSequence, p.batches[:first]
		}
		return len(p.batches) == 0
	})
}

// removeIdle forgets those last seen before cutoff, and up to ties of those seen at
// it. It returns how many ties are left. It must be called with all.mu held.
func (all *producers) removeIdle(cutoff int64, ties int) int {
	all.remove(func(p *producer) bool {
		if p.lastSeen == cutoff && ties > 0 {
			ties--
			return true
		}
		return p.lastSeen < cutoff
	})
	return ties
}

// remove reports whether any were unwanted. It must be called with all.mu held.
func (all *producers) remove(unwanted func(*producer) bool) bool {
	var freed int64
	for id, p := range all.byID {
		if unwanted(p) {
			freed += p.bytes()
			delete(all.byID, id)
		}
	}
	if freed == 0 {
		return false
	}
	all.budget.used.Add(-freed)
	if len(all.byID) == 0 {
		all.byID = nil
		all.budget.leave(all)
		return true
	}
	// A map never gives memory back, and its clone would be as large.
	smaller := make(map[int64]*producer, len(all.byID))
	maps.Copy(smaller, all.byID)
	all.byID = smaller
	return true
}
