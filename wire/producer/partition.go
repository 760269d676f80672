package producer

import (
	"math"
	"time"
)

const (
	// maxInFlight is how many requests a broker, and so how many batches a partition, may have in flight. A broker
	// remembers five batches of each producer, and would not know an older one for a duplicate.
	maxInFlight = 5
	// trustFor is how long after an acknowledgement a broker is taken to remember our sequence numbers.
	trustFor = time.Minute
)

// An identity is what a broker checks sequence numbers under. It keeps one for each partition.
type identity struct {
	id    int64
	epoch int16
}

var noIdentity = identity{id: -1, epoch: -1}

// A partition holds its batches in order, from those in flight to the open one. The pipeline's lock guards it.
//
// After a failure it stalls: it sends nothing until all its requests have come back, the metadata has been refreshed
// and a backoff has passed. Then it starts again from its oldest batch, under the same sequence numbers, so that the
// broker drops what it already has.
type partition struct {
	topic   *topic
	index   int32
	leader  int32
	batches []*batch
	active  bool // it is in the pipeline's list

	inFlight int   // requests, which may outlive their batches
	sentTo   int32 // where they went

	stalled      bool
	failures     int // stalls since the last acknowledgement
	lastErr      error
	retryAt      time.Time
	retryAfter   uint64 // the number of the refresh that must end first
	outOfStep    bool   // the broker has refused the oldest batch's sequence number
	identity     identity
	sequence     int32 // for the next batch
	acknowledged time.Time
}

func (p *partition) openBatch() *batch {
	if n := len(p.batches); n > 0 && p.batches[n-1].state == open {
		return p.batches[n-1]
	}
	return nil
}

// next returns the batch that order allows to be sent now, if there is one.
//
// Only one is in flight until the broker has acknowledged one. A broker that knows nothing of a producer takes any
// sequence number, so if it refused the first batch and took the second, their order would be lost for good.
func (p *partition) next(now time.Time, idempotent bool) *batch {
	window := 1
	if idempotent && p.sentTo == p.leader && now.Sub(p.acknowledged) < trustFor {
		window = maxInFlight
	}
	if p.inFlight >= window {
		return nil
	}
	for _, b := range p.batches[:min(window, len(p.batches))] {
		if b.state != inFlight && b.state != ended {
			return b
		}
	}
	return nil
}

// number gives a batch its sequence number, unless it has one from an earlier attempt.
func (p *partition) number(b *batch) {
	if !b.numbered {
		b.numbered, b.identity, b.sequence = true, p.identity, p.sequence
		p.sequence = addSequence(p.sequence, len(b.recipients))
	}
}

// renumber starts a new epoch, in which a broker expects sequence numbers from zero. It reports false if the
// producer id has none left.
//
// It is called only once the broker has refused the oldest batch's number, never merely because a batch has failed.
// Until then the later ones may have been written, and under new numbers they would be written again.
func (p *partition) renumber() bool {
	p.outOfStep, p.sequence = false, 0
	for _, b := range p.batches {
		b.numbered = false
	}
	if p.identity.epoch >= math.MaxInt16-1 {
		p.identity = noIdentity
		return false
	}
	p.identity.epoch++
	return true
}

// addSequence wraps from the largest int32 to zero, as a broker does.
func addSequence(sequence int32, count int) int32 {
	return int32((int64(sequence) + int64(count)) & math.MaxInt32)
}
