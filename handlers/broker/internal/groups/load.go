package groups

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/offsets"
)

// A replay holds, until Start, the newest record of each group.
type replay struct {
	classic map[string]*kmsg.GroupMetadataValue
	values  map[journal.Kind]map[string][]byte // of the other kinds, by key
}

func newReplay() *replay {
	return &replay{classic: make(map[string]*kmsg.GroupMetadataValue), values: make(map[journal.Kind]map[string][]byte)}
}

// Readers loads the groups in the journal's replay. Their offsets have readers of their own.
func (c *Coordinator) Readers() journal.Readers {
	readers := journal.Readers{journal.ClassicGroup: c.replay.readClassic}
	for _, kind := range restoreOrder {
		readers[kind] = c.replay.keep(kind)
	}
	return readers
}

func (saved *replay) readClassic(r journal.Record) error {
	var key kmsg.GroupMetadataKey
	err := key.ReadFrom(r.Key)
	delete(saved.classic, key.Group)
	if err == nil && r.Value != nil {
		saved.classic[key.Group], err = readGroupValue(r.Value)
	}
	return err
}

// Start follows the replay. It squares the groups and offsets with the recovered topics, and starts the timers.
func (c *Coordinator) Start() (err error) {
	c.withOffsets(func(held offsets.Held) {
		if err = c.restoreConsumerGroups(); err != nil {
			return
		}
		for id, value := range c.replay.classic {
			c.restore(c.ensureGroup(id), value)
		}
		c.replay = nil
		if err = held.Recover(c.disband); err != nil {
			return
		}
		for id := range held.Groups() {
			if c.consumerGroups[id] == nil {
				c.ensureGroup(id)
			}
		}
		for _, g := range c.consumerGroups {
			c.resume(g)
		}
		for _, g := range c.groups {
			for _, m := range g.members {
				c.renewSession(g, m)
			}
			if g.state == stable && g.members[g.leader] == nil {
				c.startRound(g) // it had just become classic
			}
		}
		c.scheduleExpiry()
	})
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

// disband removes a group's members, and returns the records that say so. Those that outlived the crash would keep
// their positions and commit them again. Made to join afresh, they start from the committed offsets.
func (c *Coordinator) disband(id string) []journal.Record {
	if g := c.consumerGroups[id]; g != nil {
		return c.disbandConsumerGroup(g)
	}
	g := c.groups[id]
	if g == nil || len(g.members) == 0 {
		return nil
	}
	for _, m := range g.members {
		c.remove(g, m, "a crash took records that its group had read")
	}
	g.generation++
	g.protocol, g.leader = "", ""
	c.enter(g, empty)
	return []journal.Record{groupRecord(g, nil)}
}
