package groups

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// generations holds, while the journal is replayed, the newest record of each group.
type generations map[string]*kmsg.GroupMetadataValue

// load replays the journal, and then squares the offsets with the topics as they were recovered.
func (c *Coordinator) load() error {
	topic := c.store.Topic(OffsetsTopic)
	if topic == nil {
		return nil
	}
	c.journal.log = topic.Partition(0)
	_, c.journal.end = c.journal.log.Offsets() // what a killed process wrote may not be synced yet
	saved := make(generations)
	err := c.journal.log.Scan(0, func(batch []byte) error {
		for r, err := range wire.Batch(batch).Records() {
			if err == nil {
				err = c.replay(record{r.Key, r.Value}, saved)
			}
			if err != nil {
				return fmt.Errorf("batch at offset %d: %w", wire.Batch(batch).BaseOffset(), err)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for id, value := range saved {
		c.restore(c.ensureGroup(id), value)
	}
	for _, g := range c.groups {
		c.dropOrphans(g, func(string) bool { return true })
		if saved[g.id] == nil && len(g.offsets) == 0 {
			c.dropGroup(g)
		}
	}
	return c.clampOffsets()
}

// replay borrows the record.
func (c *Coordinator) replay(r record, saved generations) error {
	if len(r.key) < 2 {
		return errUnknownRecord
	}
	switch binary.BigEndian.Uint16(r.key) {
	case offsetKeyKind:
		return c.replayOffset(r)
	case groupKeyKind:
		var key kmsg.GroupMetadataKey
		err := key.ReadFrom(r.key)
		delete(saved, key.Group)
		if err == nil && r.value != nil {
			saved[key.Group], err = readGroupValue(r.value)
		}
		return err
	}
	return errUnknownRecord
}

func (c *Coordinator) replayOffset(r record) error {
	var key kmsg.OffsetCommitKey
	if err := key.ReadFrom(r.key); err != nil {
		return err
	}
	g, p := c.ensureGroup(key.Group), partition{key.Topic, key.Partition}
	if r.value == nil {
		c.dropOffset(g, p)
		return nil
	}
	value, err := readOffsetValue(r.value)
	if err == nil {
		c.setOffset(g, p, value)
	}
	return err
}

func (c *Coordinator) restore(g *group, value *kmsg.GroupMetadataValue) {
	g.protocolType, g.generation, g.stateMillis = value.ProtocolType, value.Generation, value.CurrentStateTimestamp
	c.charge(g, int64(len(g.protocolType)))
	for _, m := range value.Members {
		g.state, g.protocol, g.leader = stable, *value.Protocol, *value.Leader
		c.link(g, &member{
			id: m.MemberID, instanceID: m.InstanceID, assignment: m.Assignment, restored: true,
			profile: profile{
				client:        Client{ID: m.ClientID, Host: m.ClientHost},
				sessionMillis: m.SessionTimeoutMillis, rebalanceMillis: m.RebalanceTimeoutMillis,
				protocols: []protocol{{g.protocol, m.Subscription}},
			},
		})
	}
}

// clampOffsets moves a committed offset back to the end of its log if the records before it were lost. Some clients
// would take it for out of range and reset. And if the partition was restored by hand, new records reuse those offsets.
// The loss cannot be seen once the log has grown again, so the correction must be on disk before the broker serves.
// An offset that was committed beyond the end of a log that has lost nothing stays, as in Kafka.
func (c *Coordinator) clampOffsets() error {
	var corrections []record
	for _, g := range c.groups {
		for p, value := range g.offsets {
			log := c.store.Topic(p.topic).Partition(p.index)
			_, end := log.Offsets()
			if value.reached <= end {
				continue
			}
			c.logger.Warn().Str("group", g.id).Str("topic", p.topic).Int32("partition", p.index).
				Int64("committed", value.offset).Int64("end", end).Msg("moved a committed offset back to the end of the recovered log")
			if len(g.members) > 0 {
				corrections = append(corrections, c.disband(g)) // first, since the offset gives nothing away once corrected
			}
			value.offset, value.reached, value.leaderEpoch = end, end, min(value.leaderEpoch, log.EpochAt(end-1))
			g.offsets[p] = value
			corrections = append(corrections, offsetRecord(g.id, p, value))
		}
	}
	if len(corrections) == 0 {
		return nil
	}
	err := c.journal.append(c.nowMillis(), slices.Values(corrections))
	if err == nil {
		synced := make(chan error, 1)
		c.journal.log.AfterSync(c.journal.end, func(err error) { synced <- err })
		err = <-synced
	}
	if err != nil {
		return fmt.Errorf("move committed offsets back to the recovered logs' ends: %w", err)
	}
	return nil
}

// disband removes a group's members, and returns the record that says so. Those that outlived the crash would keep
// their positions and commit them again. Made to join afresh, they start from the committed offsets.
func (c *Coordinator) disband(g *group) record {
	for _, m := range g.members {
		c.remove(g, m, "a crash took records that its group had read")
	}
	g.generation++
	g.protocol, g.leader = "", ""
	c.enter(g, empty)
	return groupRecord(g, nil)
}
