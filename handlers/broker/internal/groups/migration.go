package groups

// A group is of one type at a time, and keeps its offsets when it changes. An empty one takes the type of whoever joins.
// One with members becomes a consumer group when the first member of KIP-848 joins, and classic when the last has left.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// The values of group.consumer.migration.policy.
const (
	migrationBidirectional = "bidirectional"
	migrationUpgrade       = "upgrade"
	migrationDowngrade     = "downgrade"
	migrationDisabled      = "disabled"
)

func (c *Coordinator) allowsMigration(direction string) bool {
	return c.config.ConsumerMigrationPolicy == direction || c.config.ConsumerMigrationPolicy == migrationBidirectional
}

// draftConsumerGroup returns what a group would be as a consumer group. Nothing has changed until it is adopted.
func (c *Coordinator) draftConsumerGroup(id string) (*consumerGroup, error) {
	g, classic := newConsumerGroup(id), c.groups[id]
	if classic == nil || len(classic.members) == 0 {
		return g, nil
	}
	refuse := func(reason string) error {
		return wire.Errorf(wire.GroupIDNotFound, "the classic group cannot become a consumer group while it has members: %s", reason)
	}
	switch {
	case !c.allowsMigration(migrationUpgrade):
		return nil, refuse("group.consumer.migration.policy is " + c.config.ConsumerMigrationPolicy)
	case classic.protocolType != consumerProtocolType:
		return nil, refuse("they are not consumers")
	case len(classic.members) > c.config.MaxConsumerGroupSize:
		return nil, refuse("they are more than group.consumer.max.size")
	}
	g.epoch, g.targetEpoch = classic.generation, classic.generation
	owned := make(map[*consumerMember][]partition)
	for _, old := range classic.roster() {
		metadata := old.metadata(classic.protocol)
		if metadata == nil && len(old.protocols) > 0 {
			metadata = old.protocols[0].metadata // it joined for the next generation
		}
		subscription, ok := readSubscription(metadata)
		assignment, alsoOK := readAssignment(old.assignment)
		switch {
		case !ok || !alsoOK:
			return nil, refuse("a subscription or an assignment is malformed, or larger than 1 MiB")
		case len(assignment.UserData) > 0:
			return nil, refuse("their assignor's own data would be lost; change to a standard assignor first")
		}
		m := newConsumerMember(old.id)
		m.epoch, m.previousEpoch = classic.generation, classic.generation
		g.put(m, m.id, classicProfile(old.profile, old.instanceID, subscription))
		for _, topic := range assignment.Topics {
			g.claimFree(m, m.assigned, c.appendPartitions(nil, topic.Topic, topic.Partitions))
		}
		m.target, owned[m] = sortedPartitions(m.assigned), c.ownedIn(subscription)
	}
	// In the middle of a cooperative rebalance, members read partitions that no assignment lists.
	for m, partitions := range owned {
		if g.claimFree(m, m.revoking, partitions); len(m.revoking) > 0 {
			m.progress = revoking
		}
	}
	c.renewTopics(g)
	// The old assignment may be from before a round, and leave partitions out. A wrong hash has it made anew, even if the
	// joiner brings no topic.
	g.topicsHash, g.topicsVersion = g.topicsHash+1, 0
	return g, nil
}

// claimFree makes a member the holder of those partitions that have none.
func (g *consumerGroup) claimFree(m *consumerMember, into holdings, partitions []partition) {
	for _, p := range partitions {
		if g.owners[p] == nil {
			g.owners[p], into[p] = m, m.epoch
		}
	}
}

func readAssignment(encoded []byte) (*kmsg.ConsumerMemberAssignment, bool) {
	assignment := new(kmsg.ConsumerMemberAssignment)
	data, ok := knownVersion(encoded)
	return assignment, len(encoded) == 0 || ok && assignment.ReadFrom(data) == nil
}

// adopt puts a draft in the place of the classic group, if there is one. It does nothing to a group that is no draft.
func (c *Coordinator) adopt(g *consumerGroup) {
	if c.consumerGroups[g.id] == g {
		return
	}
	if classic := c.groups[g.id]; classic != nil {
		classic.deadline.cancel()
		for _, m := range classic.members {
			c.dismiss(classic, m, wire.RebalanceInProgress)
		}
		c.dropGroup(classic)
		g.unsaved.obsolete = classic.obsolete
		g.unsaved.obsolete.add(groupKey(g.id))
		if len(classic.members) > 0 {
			c.logger.Info().Str("group", g.id).Msg("a classic group became a consumer group")
		}
	}
	c.consumerGroups[g.id], g.unsaved.header = g, true
	for _, m := range g.members {
		c.renewConsumerSession(g, m)
	}
}

func (c *Coordinator) mayDowngrade(g *consumerGroup) bool {
	return len(g.members) > 0 && g.classicMembers == len(g.members) && len(g.members) <= c.config.MaxGroupSize &&
		c.allowsMigration(migrationDowngrade)
}

// downgrade makes a classic group of one that has only classic members. Unless each partition is where it belongs, a
// round follows. The group is then saved without a leader, which tells a restart to begin that round again.
func (c *Coordinator) downgrade(g *consumerGroup, isStable bool) {
	classic := c.ensureGroup(g.id)
	classic.protocolType, classic.generation = consumerProtocolType, g.epoch
	c.charge(classic, int64(len(classic.protocolType)))
	for _, m := range g.roster() {
		converted := &member{
			id: m.id, instanceID: m.instanceID, assignment: c.classicAssignment(m, sortedPartitions(m.assigned, m.revoking)),
			profile: profile{client: m.client, sessionMillis: m.sessionMillis, rebalanceMillis: m.rebalanceMillis, protocols: m.protocols},
		}
		c.link(classic, converted)
		c.renewSession(classic, converted)
	}
	classic.protocol = classic.electProtocol()
	if isStable {
		classic.leader = classic.roster()[0].id
	}
	c.enter(classic, stable)
	classic.obsolete = c.dropConsumerGroup(g)
	c.saveMembers(classic, func() {})
	c.logger.Info().Str("group", g.id).Msg("a consumer group became a classic group")
	if !isStable {
		c.startRound(classic)
	}
}

// makeClassic turns an empty consumer group into an empty classic one.
func (c *Coordinator) makeClassic(g *consumerGroup) {
	obsolete := c.dropConsumerGroup(g)
	classic := c.ensureGroup(g.id)
	classic.obsolete, classic.protocolType = obsolete, consumerProtocolType // so its offsets count as used until now
	c.charge(classic, int64(len(classic.protocolType)))
	c.saveMembers(classic, func() {})
}
