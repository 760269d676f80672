package groups

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
)

// restoreOrder lists the kinds so that each record finds what it belongs to. Compaction does not keep them in that order.
var restoreOrder = []journal.Kind{
	journal.GroupConfigs, journal.ConsumerGroup, journal.ConsumerProfile, journal.ConsumerAssignment, journal.ConsumerPattern,
}

// keep returns a reader that holds the newest value of each key until Start.
func (saved *replay) keep(kind journal.Kind) func(journal.Record) error {
	values := make(map[string][]byte)
	saved.values[kind] = values
	return func(r journal.Record) error {
		if r.Value == nil {
			delete(values, string(r.Key))
		} else {
			values[string(r.Key)] = bytes.Clone(r.Value)
		}
		return nil
	}
}

func (c *Coordinator) restoreConsumerGroups() error {
	var orphans obsoleteKeys
	for _, kind := range restoreOrder {
		for key, data := range c.replay.values[kind] {
			names, value := &kbin.Reader{Src: []byte(key[2:])}, &kbin.Reader{Src: data}
			err := journal.ErrUnknownRecord
			if value.Int16() == valueVersion {
				if !c.restoreRecord(kind, names, value) {
					orphans.add([]byte(key))
				}
				err = errors.Join(names.Complete(), value.Complete())
			}
			if err != nil {
				return fmt.Errorf("load %s: the record with key %.200q: %w", journal.Topic, key, err)
			}
		}
	}
	// Only a change of several batches, cut short, leaves records without their group or member.
	_ = c.journal.WriteMany(slices.Values(orphans.tombstones()))
	for _, g := range c.consumerGroups {
		if c.replay.classic[g.id] != nil {
			delete(c.replay.classic, g.id)
			g.unsaved.obsolete.add(groupKey(g.id))
		}
		clear(g.unsaved.patterns)
		c.restoreTopics(g)
		c.account(g)
	}
	for _, g := range c.consumerGroups {
		if c.renewTopics(g) {
			g.raiseEpoch()
		}
		c.account(g)
	}
	return nil
}

// restoreTopics finds in the targets which partitions the group had room for, so that it keeps them under a full budget.
func (c *Coordinator) restoreTopics(g *consumerGroup) {
	g.topics = make(map[string]topicShape)
	for _, m := range g.members {
		for _, p := range m.target {
			if topic := c.store.TopicByID(p.Topic); topic != nil && topic.Partition(p.Index) != nil {
				g.topics[topic.Name] = topicShape{topic.ID, max(g.topics[topic.Name].partitions, p.Index+1)}
				g.partitions++
			}
		}
	}
}

// restoreRecord returns false if what the record belongs to is missing.
func (c *Coordinator) restoreRecord(kind journal.Kind, key, value *kbin.Reader) bool {
	id := key.CompactString()
	g := c.consumerGroups[id]
	switch {
	case kind == journal.GroupConfigs:
		c.setConfigs(id, readConfigs(value))
	case kind == journal.ConsumerGroup:
		c.consumerGroups[id] = newConsumerGroup(id)
		c.consumerGroups[id].readHeader(value)
	case g == nil:
		return false
	case kind == journal.ConsumerProfile:
		m := newConsumerMember(key.CompactString())
		m.consumerProfile, m.stored = readProfile(value), true
		g.link(m)
	case kind == journal.ConsumerAssignment:
		m := g.members[key.CompactString()]
		if m == nil {
			return false
		}
		m.readAssignment(value)
		for _, p := range sortedPartitions(m.assigned, m.revoking) {
			g.owners[p] = m
		}
	default:
		name := patternKey{text: key.CompactString(), viewer: key.CompactString()}
		if g.patterns[name] == nil {
			return false
		}
		g.setMatches(name, matches{topics: readNames(value)})
		g.patterns[name].stored = true
	}
	return true
}

// resume gives each member a whole session, and a whole rebalance timeout, from the start.
func (c *Coordinator) resume(g *consumerGroup) {
	for _, m := range g.members {
		c.renewConsumerSession(g, m)
		if m.progress == revoking && m.epoch != awayEpoch {
			c.startDeadline(g, m)
		}
	}
}

func (c *Coordinator) disbandConsumerGroup(g *consumerGroup) []journal.Record {
	if len(g.members) == 0 {
		return nil
	}
	for _, m := range g.members {
		g.remove(m)
	}
	c.afterDepartures(g)
	c.account(g)
	defer g.markSaved() // the start fails unless they are written
	return g.changes()
}
