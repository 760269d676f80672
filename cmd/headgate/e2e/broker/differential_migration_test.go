//go:build interop

package broker

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const migratedTopic = "migrated"

// A classicConsumer is a member of the classic protocol, with what its last sync gave it.
type classicConsumer struct {
	member
	cooperative bool
	assigned    []int32
}

func (p *pair) rejoin(c *classicConsumer) {
	p.t.Helper()
	subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{migratedTopic}, Generation: c.generation}
	if c.cooperative && len(c.assigned) > 0 {
		subscription.OwnedPartitions = []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: migratedTopic, Partitions: c.assigned}}
	}
	request := p.joinRequest(&c.member, "")
	request.Protocols[0].Metadata = subscription.AppendTo(nil)
	p.claimID(request)
	c.note(compare[kmsg.Response](p, request))
}

// resync gives the member every partition, should it be the leader of a classic group.
func (p *pair) resync(c *classicConsumer, userData []byte) {
	p.t.Helper()
	all := kmsg.ConsumerMemberAssignment{Version: 3, UserData: userData, Topics: []kmsg.ConsumerMemberAssignmentTopic{
		{Topic: migratedTopic, Partitions: []int32{0, 1, 2, 3, 4, 5}},
	}}
	request := p.syncRequest(c.member, &c.member)
	request.GroupAssignment[0].MemberAssignment = all.AppendTo(nil)
	response := compare[*kmsg.SyncGroupResponse](p, request)
	var assignment kmsg.ConsumerMemberAssignment
	if response.ErrorCode == 0 && assignment.ReadFrom(response.MemberAssignment) == nil {
		c.assigned = nil
		for _, topic := range assignment.Topics {
			c.assigned = topic.Partitions
		}
	}
}

// compareMigrations upgrades a classic group of one, mixes the protocols at random, and downgrades it again. Only one
// member has an id that a server chose and no instance id, so the range assignor sees the same order on both.
func (p *pair) compareMigrations() {
	p.createTopic(migratedTopic, 6)
	for round := range 24 {
		group := "migrating" + strconv.Itoa(round)
		first := &classicConsumer{member: member{group: group, instance: pick(p, nil, new("a"))}, cooperative: pick(p, true, false)}
		second := &classicConsumer{member: member{group: group, instance: new("c")}, cooperative: pick(p, true, false)}
		modern := &consumer{member: member{group: group, instance: new("b")}, assignor: new("range"), topics: []string{migratedTopic}}
		look := func() {
			p.describeGroups(group)
			p.describeConsumerGroups(group)
			p.heartbeatAs(first.member)
		}
		p.rejoin(first)
		p.resync(first, []byte("of a custom assignor"))
		p.enter(modern) // refused
		p.rejoin(first)
		p.resync(first, nil)
		p.enter(modern)
		look()

		for range 40 {
			c := pick(p, first, second)
			p.repeat(1,
				func() { p.rejoin(c) },
				func() { p.rejoin(c); p.resync(c, nil) },
				func() { p.resync(c, nil) },
				func() { p.heartbeatAs(c.member) },
				func() { p.acknowledge(modern) },
				func() { p.commitMigrated(c.member) },
				func() { p.describeConsumerGroups(group) },
				func() { p.joinMixedWrongly(*second) },
			)
		}
		p.leaveAs(second.member)
		for range 3 {
			p.acknowledge(modern)
			p.rejoin(first)
			p.resync(first, nil)
		}
		look()

		if round%2 == 0 {
			p.depart(modern, -1)
			look()
			p.rejoin(first)
			p.resync(first, nil)
		} else { // the static member comes back with the classic protocol
			p.depart(modern, -2)
			second.member = member{group: group, instance: modern.instance}
			second.assigned = nil
			p.rejoin(second)
			p.resync(second, nil)
			p.heartbeatAs(first.member)
			p.leaveAs(second.member)
		}
		p.heartbeatAs(first.member)
		p.leaveAs(first.member)
		look()

		// An empty group takes the type of whoever joins, and keeps its offsets.
		p.enter(modern)
		p.commitMigrated(modern.member)
		p.depart(modern, -1)
		look()
		first.id = ""
		p.rejoin(first)
		look()
		compare[kmsg.Response](p, &kmsg.OffsetFetchRequest{Version: 7, Group: group})
		p.leaveAs(first.member)
	}
}

func (p *pair) commitMigrated(m member) {
	compare[kmsg.Response](p, &kmsg.OffsetCommitRequest{
		Version: pick[int16](p, 8, 9, 9), Group: m.group, MemberID: m.id, Generation: m.generation + pick[int32](p, 0, 0, -1, 1), InstanceID: m.instance,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: migratedTopic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
			{Partition: p.random.Int32N(6), Offset: 1, LeaderEpoch: -1},
		}}},
	})
}

func (p *pair) joinMixedWrongly(c classicConsumer) {
	request := p.joinRequest(&c.member, "")
	p.repeat(1,
		func() { request.ProtocolType = "connect" },
		func() { request.Protocols = nil },
		func() { request.Protocols[0].Name = "sticky" },
		func() { request.Protocols[0].Metadata = []byte("garbage") },
		func() { request.MemberID = "stranger" },
	)
	compare[kmsg.Response](p, request)
}
