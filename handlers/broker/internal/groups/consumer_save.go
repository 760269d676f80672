package groups

import (
	"maps"
	"slices"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// unsaved is how a consumer group differs from its records. A failed write leaves it as it is, for the next heartbeat to
// try again: consumers must be able to go on reading from a full disk, and at worst they rejoin after a restart.
type unsaved struct {
	header      bool
	profiles    map[*consumerMember]bool
	assignments map[*consumerMember]bool
	patterns    map[patternKey]bool
	obsolete    obsoleteKeys
}

// obsoleteKeys holds the keys of records that are yet to be deleted.
type obsoleteKeys map[string]bool

func (keys *obsoleteKeys) add(key []byte) {
	if *keys == nil {
		*keys = make(obsoleteKeys)
	}
	(*keys)[string(key)] = true
}

// tombstones go first in a batch, since a key may be in use again.
func (keys *obsoleteKeys) tombstones() (records []journal.Record) {
	for _, key := range slices.Sorted(maps.Keys(*keys)) {
		records = append(records, journal.Record{Key: []byte(key)})
	}
	return records
}

func newUnsaved() unsaved {
	return unsaved{profiles: make(map[*consumerMember]bool), assignments: make(map[*consumerMember]bool), patterns: make(map[patternKey]bool)}
}

// forget is for a member that is losing its ID.
func (u *unsaved) forget(g *consumerGroup, m *consumerMember) {
	delete(u.profiles, m)
	delete(u.assignments, m)
	if m.stored {
		u.obsolete.add(memberKey(journal.ConsumerProfile, g.id, m.id))
		u.obsolete.add(memberKey(journal.ConsumerAssignment, g.id, m.id))
		m.stored = false
	}
}

// changes returns the records that bring the journal up to date.
func (g *consumerGroup) changes() []journal.Record {
	records := g.unsaved.obsolete.tombstones()
	for m := range g.unsaved.profiles {
		records = append(records, profileRecord(g, m))
	}
	for m := range g.unsaved.assignments {
		records = append(records, assignmentRecord(g, m))
	}
	for key := range g.unsaved.patterns {
		records = append(records, patternRecord(g, key))
	}
	size := 0
	for _, r := range records {
		size += r.Size() + recordOverheadBytes
	}
	if size > journal.MaxBatchBytes/2 {
		// They may take several batches. If a crash keeps only the first, its wrong hash makes the start assign anew.
		records, g.unsaved.header = slices.Insert(records, 0, consumerGroupRecord(g, g.topicsHash+1)), true
	}
	if g.unsaved.header {
		records = append(records, consumerGroupRecord(g, g.topicsHash))
	}
	return records
}

func (g *consumerGroup) markSaved() {
	for m := range g.unsaved.profiles {
		m.stored = true
	}
	for key := range g.unsaved.patterns {
		g.patterns[key].stored = true
	}
	g.unsaved = newUnsaved()
	g.writes++
}

// save ends every change to a consumer group.
func (c *Coordinator) save(g *consumerGroup) {
	c.account(g)
	if records := g.changes(); len(records) > 0 && c.journal.WriteMany(slices.Values(records)) == nil {
		g.markSaved()
	}
}

// whenSaved calls done, outside the lock, once a group's own writes are on disk or cannot be. So a heartbeat that finds
// nothing new waits for no sync.
func (c *Coordinator) whenSaved(id string, done func()) {
	g := c.consumerGroups[id]
	switch {
	case g == nil:
		c.whenDurable(func(wire.ErrorCode) { done() })
	case g.synced.Load() == g.writes:
		c.outbox = append(c.outbox, done)
	default:
		writes := g.writes
		c.whenDurable(func(wire.ErrorCode) {
			g.synced.Store(writes) // if an older count overtakes it, that costs one more wait
			done()
		})
	}
}
