package groups

import (
	"errors"
	"slices"

	"github.com/headgate-kafka/headgate/wire"
)

// A visit is what a heartbeat, or a classic member's join, asks of a consumer group. All checks come before any change.
type visit struct {
	member  *consumerMember // as it was; not in the group if it is new
	id      string          // differs from the member's if a static member has restarted
	profile consumerProfile
	owned   claim
	search  search
}

// joiner returns the member that a join continues, or a new one.
func (g *consumerGroup) joiner(id string, instanceID *string) (*consumerMember, error) {
	m, namesake := g.find(id, instanceID), g.members[id]
	switch {
	case m == nil && namesake == nil:
		return newConsumerMember(id), nil
	case m == nil:
		return namesake, nil
	case namesake != nil && namesake != m:
		return nil, wire.Errorf(wire.InvalidRequest, "the member id and the instance id are those of two members")
	}
	return m, nil
}

func (c *Coordinator) checkSize(g *consumerGroup, id string, instanceID *string) error {
	if len(g.members) >= c.config.MaxConsumerGroupSize && g.members[id] == nil && g.find(id, instanceID) == nil {
		return wire.Errorf(wire.GroupMaxSizeReached, "the group has reached group.consumer.max.size, %d members", c.config.MaxConsumerGroupSize)
	}
	return nil
}

// checkRoom refuses a new member or subscription that the budget cannot hold, with the partitions that it brings.
func (c *Coordinator) checkRoom(g *consumerGroup, v visit) error {
	m, size := v.member, v.profile.size(v.id)
	if size > maxProfileBytes {
		return wire.Errorf(wire.InvalidRequest, "the member's subscription is larger than %d bytes", maxProfileBytes)
	}
	growth := g.size() - g.bytes + size // the first term is for a draft
	if g.members[m.id] == m {
		growth -= m.size(m.id)
	}
	var added []string
	if !slices.Equal(v.profile.topics, m.topics) {
		added = v.profile.topics
	}
	if v.profile.pattern != m.pattern {
		growth += int64(len(v.search.found.topics)) * matchOverheadBytes
	}
	if key := v.profile.pattern; key.text != "" && g.patterns[key] == nil {
		growth += key.size() + namesBytes(v.search.found.topics)
		added = distinctNames(slices.Concat(added, v.search.found.topics))
	}
	for _, name := range added {
		if topic := c.store.Topic(name); topic != nil && g.subscribed[name] == 0 {
			growth += int64(len(topic.Partitions)) * partitionOverheadBytes
		}
	}
	if !c.budget.HasRoom(g.id, growth) {
		return wire.Errorf(wire.GroupMaxSizeReached, fullMessage)
	}
	return nil
}

// apply makes the changes, and raises the group's epoch if they call for a new assignment. It reports whether the
// member's subscription has changed.
func (c *Coordinator) apply(g *consumerGroup, v visit) (resubscribed bool) {
	m, key := v.member, v.profile.pattern
	oldAssignor, isNewPattern := c.assignorOf(g), g.patterns[key] == nil
	renamed, repatterned := !slices.Equal(m.topics, v.profile.topics), m.pattern != key
	// A first pattern that is new to the group counts only if it matches something.
	reassign := renamed || repatterned && (m.pattern.text != "" || !isNewPattern)
	if v.id != m.id || m.epoch == awayEpoch {
		m.epoch, m.previousEpoch = joinEpoch, joinEpoch
	}
	g.put(m, v.id, v.profile)
	if key.text != "" && (isNewPattern || v.search.fresh) && g.setMatches(key, c.fitMatches(g, v.search)) {
		repatterned, reassign = true, true
	}
	c.account(g)
	if c.renewTopics(g) || reassign || c.assignorOf(g) != oldAssignor {
		g.raiseEpoch()
	}
	return renamed || repatterned
}

// fitMatches leaves out a pattern's new topics while the budget is full, so that its members can go on with the old.
func (c *Coordinator) fitMatches(g *consumerGroup, s search) matches {
	p := g.patterns[s.key]
	if c.budget.HasRoom(g.id, p.bytesOf(s.found.topics)-p.bytesOf(p.topics)) {
		return s.found
	}
	return matches{topics: slices.DeleteFunc(slices.Clone(s.found.topics), func(name string) bool {
		_, had := slices.BinarySearch(p.topics, name)
		return !had
	})}
}

func messageOf(err error) *string {
	if coded, ok := errors.AsType[*wire.Error](err); ok {
		return &coded.Message
	}
	return new(err.Error())
}
