package storage

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	// rememberedBatches is how many requests an idempotent producer may have in flight.
	rememberedBatches = 5
	// maxProducers bounds one log's memory to about 12 MiB. Beyond it the quarter
	// that was idle longest is forgotten early, as if it had expired.
	maxProducers = 1 << 16
)

// producer is what a log knows of an idempotent producer. Its layout is part
// of the checkpoint's format.
type producer struct {
	ID           int64
	LastSeen     int64 // by our clock: a record's timestamp may be years old
	Epoch        int16
	NextSequence int32
	Count        uint8
	Batches      [rememberedBatches]producedBatch // the first Count, oldest first
}

type producedBatch struct {
	FirstSequence, LastSequence          int32
	BaseOffset, NextOffset, MaxTimestamp int64
}

// producers is by id. The log's lock guards it.
type producers map[int64]*producer

// check returns the original if batch is a duplicate, or says why it may not be appended.
func (all producers) check(batch wire.Batch, neverWritten bool) (*producedBatch, error) {
	if batch.ProducerID() < 0 {
		return nil, nil
	}
	var want int32
	switch p := all[batch.ProducerID()]; {
	case p == nil && !neverWritten:
		return nil, nil // it may have expired, so any sequence will do
	case p == nil || batch.ProducerEpoch() > p.Epoch:
		want = 0
	case batch.ProducerEpoch() < p.Epoch:
		return nil, fmt.Errorf("%w: producer %d sent epoch %d after %d", ErrStaleProducerEpoch, p.ID, batch.ProducerEpoch(), p.Epoch)
	default:
		for i := range p.Count {
			if old := &p.Batches[i]; old.FirstSequence == batch.BaseSequence() && old.LastSequence == batch.LastSequence() {
				return old, nil
			}
		}
		want = p.NextSequence
	}
	if batch.BaseSequence() != want {
		return nil, fmt.Errorf("%w: producer %d sent %d, and %d is next", ErrOutOfOrderSequence, batch.ProducerID(), batch.BaseSequence(), want)
	}
	return nil, nil
}

// expect notes that batch must come next, and returns its producer. After a
// failed write, this keeps a new producer's second batch from overtaking its first.
func (all *producers) expect(batch wire.Batch, now int64) *producer {
	id := batch.ProducerID()
	if id < 0 {
		return nil
	}
	p := (*all)[id]
	if p == nil {
		p = &producer{ID: id}
		all.add(p)
	}
	if p.Epoch != batch.ProducerEpoch() {
		p.Epoch, p.Count = batch.ProducerEpoch(), 0
	}
	p.NextSequence, p.LastSeen = batch.BaseSequence(), now
	return p
}

// record notes that batch is in the log.
func (all *producers) record(batch wire.Batch, now int64) {
	p := all.expect(batch, now)
	if p == nil {
		return
	}
	if p.Count == rememberedBatches {
		p.Count = uint8(copy(p.Batches[:], p.Batches[1:]))
	}
	p.Batches[p.Count] = producedBatch{batch.BaseSequence(), batch.LastSequence(), batch.BaseOffset(), batch.NextOffset(), batch.MaxTimestamp()}
	p.Count++
	p.NextSequence = (batch.LastSequence() + 1) & math.MaxInt32
}

func (all *producers) add(p *producer) {
	if *all == nil {
		*all = producers{}
	}
	if len(*all) >= maxProducers {
		byAge := slices.SortedFunc(maps.Values(*all), func(a, b *producer) int { return cmp.Compare(a.LastSeen, b.LastSeen) })
		for _, idle := range byAge[:maxProducers/4] {
			delete(*all, idle.ID)
		}
	}
	(*all)[p.ID] = p
}

// expire forgets those not seen since cutoff, and reports whether there were any.
func (all producers) expire(cutoff int64) bool {
	before := len(all)
	maps.DeleteFunc(all, func(_ int64, p *producer) bool { return p.LastSeen <= cutoff })
	return len(all) < before
}

// forgetFrom undoes the batches from offset on, which may no longer be in the log.
func (all producers) forgetFrom(offset int64) {
	for id, p := range all {
		for p.Count > 0 && p.Batches[p.Count-1].BaseOffset >= offset {
			p.Count--
			p.NextSequence = p.Batches[p.Count].FirstSequence
		}
		if p.Count == 0 {
			delete(all, id)
		}
	}
}
