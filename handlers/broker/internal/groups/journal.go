package groups

import (
	"slices"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// whenDurable calls done, outside the lock, once all that has been written so far is on disk or cannot be.
func (c *Coordinator) whenDurable(done func(wire.ErrorCode)) {
	c.outbox = append(c.outbox, func() { c.journal.AfterSync(func(err error) { done(journal.Code(err)) }) })
}

// saveMembers records the generation, so that a restart costs no rebalance, and then calls done outside the lock. It
// does so after a failure too: consumers must be able to go on reading from a full disk, and at worst they rejoin.
func (c *Coordinator) saveMembers(g *group, done func()) {
	saved := groupRecord(g, g.roster())
	if saved.Size() > journal.MaxBatchBytes {
		saved = groupRecord(g, nil)
	}
	_ = c.write(g, saved) // it logs its own failure
	c.whenDurable(func(wire.ErrorCode) { done() })
}

// write appends a classic group's record, and with it deletes those of the consumer group that it was.
func (c *Coordinator) write(g *group, r journal.Record) error {
	err := c.journal.WriteMany(slices.Values(append(g.obsolete.tombstones(), r)))
	if err == nil {
		g.obsolete = nil
	}
	return err
}
