package transactions

import (
	"sync/atomic"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// Ending is how a transaction ends.
type Ending struct {
	Commit bool
	// Bump gives the producer its next epoch, so that nothing late can pass for part of its next transaction.
	Bump bool

	renumber bool // Bump gives a new producer id instead
}

// End commits or aborts the sender's transaction, and replies once that is on disk and consumers can see it.
func (c *Coordinator) End(sender Sender, ending Ending, reply Reply) {
	if sender.TransactionalID == "" {
		reply(Nobody, wire.InvalidRequest)
		return
	}
	p := c.find(sender.TransactionalID)
	if p == nil {
		reply(Nobody, wire.InvalidProducerIDMapping)
		return
	}
	switch repeated, code := p.judge(sender.Identity, ending); {
	case code != wire.None:
		p.refuse(reply, code)
	case repeated:
		current := p.current
		p.mu.Unlock()
		p.afterMarkers(ending, reply)(current, wire.None)
	default:
		c.end(p, ending, reply)
	}
}

// judge says whether an ending is the repeat of one that is done, or why it is refused.
func (p *producer) judge(sender Identity, ending Ending) (repeated bool, code wire.ErrorCode) {
	decided := p.status == committed || p.status == aborted
	code = p.check(sender)
	// A power cut may have taken all that told of the transaction which this abort is for.
	forgotten := p.loss == enlistments && !ending.Commit
	if ending.Bump {
		repeated = decided && p.wasPrevious(sender)
	} else {
		repeated = decided && code == wire.None && !forgotten
	}
	switch {
	case !repeated && code != wire.None:
		return false, code
	case repeated && ending.Commit != (p.status == committed):
		return false, wire.InvalidTxnState // Also for a commit after the timeout, as in Kafka 4.4. KAFKA-20785 makes that PRODUCER_FENCED.
	case p.busy():
		return false, wire.ConcurrentTransactions
	case repeated || p.status == ongoing || forgotten:
		return repeated, wire.None
	case ending.Bump && !ending.Commit:
		return false, wire.None // the producer cannot know whether a write of its began one, or is still on its way
	}
	return false, wire.InvalidTxnState
}

// end takes a locked producer, which is settled or marking, through the steps, and unlocks it.
func (c *Coordinator) end(p *producer, ending Ending, reply Reply) {
	unsynced := p.unsynced(ending)
	if len(unsynced) == 0 {
		c.decide(p, ending, reply)
		return
	}
	before := p.phase
	p.phase = flushing
	p.mu.Unlock()
	afterSyncs(unsynced, func(failed bool) {
		p.mu.Lock()
		p.phase = before
		if failed {
			p.refuse(reply, journal.Unavailable)
			return
		}
		c.decide(p, ending, reply)
	})
}

// A logPrefix is a log's offsets below end.
type logPrefix struct {
	log *storage.Log
	end int64
}

// unsynced returns what must be on disk before the decision is.
func (p *producer) unsynced(ending Ending) []logPrefix {
	var wanted []logPrefix
	for _, each := range p.partitions {
		if ending.Commit && !each.log.IsSynced(each.written) {
			wanted = append(wanted, logPrefix{each.log, each.written})
		}
	}
	if p.forgetSynced(); len(p.owed) > maxCarriedMarkers {
		if markers := p.unsyncedMarkers(); len(markers) > maxCarriedMarkers {
			wanted = append(wanted, markers...)
		}
	}
	return wanted
}

// afterSyncs calls done once, which may be inside the call.
func afterSyncs(wanted []logPrefix, done func(failed bool)) {
	var remaining atomic.Int64
	var failed atomic.Bool
	remaining.Store(int64(len(wanted)))
	for _, each := range wanted {
		each.log.AfterSync(each.end, func(err error) {
			if err != nil && !each.log.IsSynced(each.end) { // a deleted topic holds nothing up
				failed.Store(true)
			}
			if remaining.Add(-1) == 0 {
				done(failed.Load())
			}
		})
	}
}

// decide writes the record that ends the transaction, and unlocks the producer. If that fails, nothing has changed.
func (c *Coordinator) decide(p *producer, ending Ending, reply Reply) {
	p.forgetSynced()
	next := c.begun(p)
	next.status, next.savedIn = aborted, c.options.Store.LeaderEpoch()
	if ending.Commit {
		next.status = committed
	}
	marker := wire.Marker{ProducerID: p.current.ProducerID, ProducerEpoch: p.current.Epoch, Commit: ending.Commit, CoordinatorEpoch: CoordinatorEpoch}
	var err error
	if ending.Bump {
		marker.ProducerEpoch++
		next.previous = p.current
		if ending.renumber {
			next.current = Nobody
		}
		next.current, err = c.successor(next.current)
	}
	for _, each := range p.partitions {
		next.owed = append(next.owed, owedMarker{Partition: each.Partition, marker: marker, below: each.written, bumped: ending.Bump})
	}
	wasOpen := p.status == ongoing
	if err == nil {
		err = c.write(p, next)
	}
	switch {
	case err != nil:
		p.refuse(reply, journal.Unavailable)
		return
	case ending.Commit:
		c.committed.Add(1)
	case wasOpen:
		c.aborted.Add(1)
	}
	c.save(p, p.afterMarkers(ending, reply))
}

// afterMarkers holds the reply to an abort that leaves the epoch as it is, until the markers are synced. Were the
// decision its only trace, damage to that would join the transaction to the producer's next.
func (p *producer) afterMarkers(ending Ending, reply Reply) Reply {
	if ending.Commit || ending.Bump {
		return reply
	}
	return func(current Identity, code wire.ErrorCode) {
		p.mu.Lock()
		markers, unwritten := p.unsyncedMarkers(), p.phase == marking
		p.mu.Unlock()
		switch {
		case code == wire.None && unwritten: // The client repeats its abort, and waits for the markers then.
			reply(Nobody, wire.ConcurrentTransactions)
		case code != wire.None || len(markers) == 0:
			reply(current, code)
		default:
			afterSyncs(markers, func(bool) { reply(current, code) }) // the decision stands even if a log has failed
		}
	}
}

// write makes next the producer's state, if the journal takes it.
func (c *Coordinator) write(p *producer, next state) error {
	err := c.options.Journal.Write(p.record(&next))
	if err == nil {
		c.setState(p, next)
	}
	return err
}

// save unlocks the producer, and replies once its record is on disk. No marker goes before that: if one partition
// kept its marker through a power cut that took the decision, the others could come to the opposite end.
func (c *Coordinator) save(p *producer, reply Reply) {
	p.phase, p.loss = saving, nothing
	c.recharge(p)
	p.mu.Unlock()
	c.options.Journal.AfterSync(func(err error) {
		p.mu.Lock()
		if err != nil {
			p.phase = inDoubt
			p.refuse(reply, journal.Unavailable)
			return
		}
		c.writeMarkers(p)
		current := p.current
		p.mu.Unlock()
		reply(current, wire.None)
	})
}
