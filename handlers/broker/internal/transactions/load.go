package transactions

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// Readers loads the coordinator in the journal's replay, before anything else uses it.
func (c *Coordinator) Readers() journal.Readers {
	return journal.Readers{journal.Transaction: c.replay}
}

func (c *Coordinator) replay(r journal.Record) error {
	var key kmsg.TxnMetadataKey
	if err := key.ReadFrom(r.Key); err != nil {
		return err
	}
	if r.Value == nil {
		delete(c.producers, key.TransactionalID)
		return nil
	}
	p := &producer{name: key.TransactionalID}
	c.producers[p.name] = p
	return c.readValue(p, r.Value)
}

// Start squares the replayed producers with the logs. A transaction that is open in a log is one of three things:
// decided, and then it gets its marker; its producer's present one, which goes on; or nobody's, and then it is aborted.
// So none is left hanging. One that damage has put in doubt is aborted too, unless it is sure to have committed.
func (c *Coordinator) Start() error {
	c.sweeping.Lock()
	defer c.sweeping.Unlock()
	store, producers := c.options.Store, c.all()
	if len(producers) > 0 {
		// A killed process may have left decisions that can be read but are not durable.
		if err := c.options.Journal.Sync(); err != nil {
			return fmt.Errorf("finish the transactions that were decided: %w", err)
		}
	}
	owners, decided := make(map[int64]*producer, len(producers)), make(map[logProducer]bool)
	for _, p := range producers {
		owners[p.current.ProducerID] = p
		if store.LostUnsyncedSince(p.savedIn) {
			p.loss = enlistments
		}
		c.findLostMarkers(p, decided)
		if p.status == ongoing {
			c.open.Add(1)
		}
	}
	begun := c.adoptOpen(owners, decided)
	for _, p := range producers {
		c.writeMarkers(p)
		c.recharge(p)
	}
	c.writeMarkers(c.unowned)
	for _, p := range begun {
		if p.phase == settled {
			_ = c.write(p, p.state) // so that the next restart does not put the timeout off again
		}
	}
	if !store.LostAcknowledged() {
		c.fenceAll(slices.DeleteFunc(producers, func(p *producer) bool { return p.loss != acknowledged }))
	} else if c.renumber(producers) {
		store.ForgetLoss()
	}
	c.scheduleSweep()
	return nil
}

type logProducer struct {
	log *storage.Log
	id  int64
}

// findLostMarkers leaves unwritten those owed markers whose transactions are still open, and notes these in decided.
func (c *Coordinator) findLostMarkers(p *producer, decided map[logProducer]bool) {
	for i := range p.owed {
		owed := &p.owed[i]
		key := logProducer{owed.log, owed.marker.ProducerID}
		if open, ok := owed.log.OpenTransactionOf(key.id); ok && open.FirstOffset < owed.below && !decided[key] {
			decided[key] = true
			if _, inDoubt := owed.log.InDoubt(open); inDoubt && !owed.marker.Commit && p.current == (Identity{open.ProducerID, open.ProducerEpoch}) {
				c.warnOf(owed.Partition, open, "damage took an abort marker, and perhaps later records of its producer; fencing that")
				p.loss = acknowledged
			}
			if owed.marker.Commit && !owed.isSurelyFor(open) {
				c.warnOf(owed.Partition, open, "aborting a transaction whose marker damage may have taken, and whose outcome is unknown")
				owed.marker.Commit = false
			}
		} else if _, owed.end = owed.log.Offsets(); owed.end == 0 {
			owed.end, owed.below = 1, 0 // the log has lost all that it had
		}
	}
}

// isSurelyFor is false if damage may have taken the open transaction's own marker, so that this one is a later one's.
func (owed *owedMarker) isSurelyFor(open storage.OpenTransaction) bool {
	intactBelow, inDoubt := owed.log.InDoubt(open)
	if !inDoubt {
		// A commit's records were synced before its decision. If the log ends before them, that was no torn write.
		_, intactBelow = owed.log.Offsets()
	}
	return owed.below <= intactBelow && int(owed.marker.ProducerEpoch) <= int(open.ProducerEpoch)+1
}

// adoptOpen sees to the open transactions that are not decided. It returns the producers that it finds to have begun one.
func (c *Coordinator) adoptOpen(owners map[int64]*producer, decided map[logProducer]bool) (begun []*producer) {
	for _, topic := range c.options.Store.Topics() {
		for index, log := range topic.Partitions {
			for _, open := range log.OpenTransactions() {
				partition, _ := PartitionOf(topic, int32(index))
				_, end := log.Offsets()
				switch p := owners[open.ProducerID]; {
				case decided[logProducer{log, open.ProducerID}]:
				case p != nil && p.current.Epoch == open.ProducerEpoch:
					if p.status != ongoing {
						c.setState(p, c.begun(p))
						begun = append(begun, p)
					}
					p.enlist(partition, end)
					if _, inDoubt := log.InDoubt(open); inDoubt {
						c.warnOf(partition, open, "aborting a transaction whose records or marker damage may have taken, and fencing its producer")
						p.loss = acknowledged
					}
				default:
					c.abortStray(p, partition, open, end)
				}
			}
		}
	}
	return begun
}

// abortStray is for a transaction whose record is lost, to damage or to a power cut without syncs. Its owner may be nil.
func (c *Coordinator) abortStray(owner *producer, partition Partition, open storage.OpenTransaction, end int64) {
	c.warnOf(partition, open, "aborting a transaction that the journal does not account for")
	if owner == nil {
		owner = c.unowned
	}
	marker := wire.Marker{ProducerID: open.ProducerID, ProducerEpoch: open.ProducerEpoch, CoordinatorEpoch: CoordinatorEpoch}
	owner.owed = append(owner.owed, owedMarker{Partition: partition, marker: marker, below: end})
}

func (c *Coordinator) warnOf(partition Partition, open storage.OpenTransaction, message string) {
	c.options.Logger.Warn().Str("topic", partition.topic).Int32("partition", partition.index).Int64("producer_id", open.ProducerID).
		Int64("offset", open.FirstOffset).Msg(message)
}

// renumber fences every producer after a power cut without syncs. Its transaction may lack acknowledged batches, and
// the logs may know later epochs of its id than the journal does. It reports whether that is on disk for them all.
func (c *Coordinator) renumber(producers []*producer) bool {
	if len(producers) > 0 {
		c.options.Logger.Warn().Int("transactional_ids", len(producers)).
			Msg("the last run did not sync and may have lost records; aborting open transactions and fencing their producers")
	}
	return c.fenceAll(producers)
}

// fenceAll waits for the disk, and reports whether that took them all.
func (c *Coordinator) fenceAll(producers []*producer) bool {
	codes := make(chan wire.ErrorCode, len(producers))
	for _, p := range producers {
		p.mu.Lock()
		p.loss = acknowledged
		c.fence(p, func(_ Identity, code wire.ErrorCode) { codes <- code })
	}
	done := true
	for range producers {
		done = <-codes == wire.None && done
	}
	return done
}

// fence unlocks the producer. If the disk does not allow it, the producer takes no request until a sweep succeeds.
func (c *Coordinator) fence(p *producer, reply Reply) {
	c.end(p, Ending{Bump: true, renumber: true}, reply)
}
