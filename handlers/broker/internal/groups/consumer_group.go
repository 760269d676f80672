package groups

// A consumer group, as Kafka calls one of KIP-848, has no rounds. The coordinator assigns, and each member moves toward
// its target in its own heartbeats:
//
//	the members, subscriptions or topics change   the group's epoch rises             Assigning
//	the next heartbeat of anybody                 every member gets a target          Reconciling
//	each member's heartbeats                      it gives up, and then it is given   Stable, once all are done
//
// A partition has one holder in owners from when it is granted until its holder says that it has let go, or is removed.
// Nobody else is granted it meanwhile.

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/assignor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	assigning   state = "Assigning"
	reconciling state = "Reconciling"

	// firstEpoch is above a new member's, so that even a group without topics moves it past that of a join.
	firstEpoch = 1
)

type partition = assignor.Partition

type consumerGroup struct {
	id             string
	epoch          int32
	targetEpoch    int32 // the epoch for which the members' targets were computed
	targetMillis   int64 // when that was; zero if the next need not wait
	emptiedMillis  int64
	members        map[string]*consumerMember // by member ID
	instances      map[string]*consumerMember // the static members, by instance ID
	owners         map[partition]*consumerMember
	classicMembers int
	supporters     map[string]int // for each classic protocol, how many members offer it
	votes          map[string]int // for each assignor, how many members ask for it

	subscribed    map[string]int // for each topic name, the members and patterns that have it
	patterns      map[patternKey]*pattern
	topics        map[string]topicShape // those of subscribed that exist
	partitions    int                   // of topics
	topicsHash    uint64                // of topics; it shows after a start whether they changed
	topicsVersion uint64                // the coordinator's, when topics was last complete; zero if it must be renewed

	unsaved  unsaved
	writes   uint64        // to the journal
	synced   atomic.Uint64 // how many of those are on disk; any goroutine sets it
	ownBytes int64         // of its members and patterns
	bytes    int64         // its share of the budget, without its offsets
}

// A consumerProfile is what a member says of itself. It owns its bytes, and its slices never change.
type consumerProfile struct {
	instanceID      *string // nil unless the member is static
	rack            *string
	client          Client
	rebalanceMillis int32
	topics          []string // sorted, each once
	pattern         patternKey
	assignor        string

	// Only of a member that speaks the classic protocol.
	sessionMillis int32
	protocols     []protocol
}

func (p *consumerProfile) isClassic() bool { return len(p.protocols) > 0 }

func (p *consumerProfile) size(id string) int64 {
	size := consumerOverheadBytes + len(id) + len(p.pattern.text) + len(p.pattern.viewer)
	for _, text := range []*string{p.instanceID, p.rack} {
		if text != nil {
			size += len(*text)
		}
	}
	return int64(size) + namesBytes(p.topics) + (&profile{client: p.client, protocols: p.protocols}).size()
}

func namesBytes(names []string) int64 {
	size := len(names) * nameOverheadBytes
	for _, name := range names {
		size += len(name)
	}
	return int64(size)
}

func distinctNames(names []string) []string {
	return slices.Clone(slices.Compact(slices.Sorted(slices.Values(names))))
}

type consumerMember struct {
	consumerProfile
	id string

	epoch         int32
	previousEpoch int32
	progress      progress
	target        []partition // sorted
	assigned      holdings    // what it has been told to read
	revoking      holdings    // what it has been told to give up, and still holds

	stored   bool // the journal has records under its ID
	session  alarm
	deadline alarm // ends the wait for it to give up partitions, or for a classic member's join or sync
}

// holdings has the epoch in which each partition was granted.
type holdings map[partition]int32

func newConsumerGroup(id string) *consumerGroup {
	return &consumerGroup{
		id: id, epoch: firstEpoch, targetEpoch: firstEpoch,
		members:    make(map[string]*consumerMember),
		instances:  make(map[string]*consumerMember),
		owners:     make(map[partition]*consumerMember),
		supporters: make(map[string]int),
		votes:      make(map[string]int),
		subscribed: make(map[string]int),
		patterns:   make(map[patternKey]*pattern),
		unsaved:    newUnsaved(),
	}
}

func newConsumerMember(id string) *consumerMember {
	return &consumerMember{id: id, previousEpoch: -1, assigned: make(holdings), revoking: make(holdings)}
}

func (g *consumerGroup) state() state {
	switch {
	case len(g.members) == 0:
		return empty
	case g.epoch > g.targetEpoch:
		return assigning
	}
	for _, m := range g.members {
		if m.progress != settled || m.epoch != g.targetEpoch {
			return reconciling
		}
	}
	return stable
}

func (g *consumerGroup) reads(topic string) bool { return g.subscribed[topic] > 0 }

// find returns the member that a request names, without asking whether it has been fenced.
func (g *consumerGroup) find(memberID string, instanceID *string) *consumerMember {
	if instanceID != nil {
		return g.instances[*instanceID]
	}
	return g.members[memberID]
}

// identify finds a member, and fences one whose instance has since come back under another member ID.
func (g *consumerGroup) identify(memberID string, instanceID *string) (*consumerMember, error) {
	switch m := g.find(memberID, instanceID); {
	case m == nil:
		return nil, wire.Errorf(wire.UnknownMemberID, "the group has no such member")
	case m.id != memberID:
		return nil, wire.Errorf(wire.FencedInstanceID, "another member has joined with this instance id")
	default:
		return m, nil
	}
}

// roster lists the members as the range assignor needs them: the static ones first, in an order that outlasts their restarts.
func (g *consumerGroup) roster() []*consumerMember {
	key := func(m *consumerMember) (int, string) {
		if m.instanceID != nil {
			return 0, *m.instanceID
		}
		return 1, m.id
	}
	return slices.SortedFunc(maps.Values(g.members), func(a, b *consumerMember) int {
		aKind, aName := key(a)
		bKind, bName := key(b)
		return cmp.Or(cmp.Compare(aKind, bKind), cmp.Compare(aName, bName))
	})
}

// link enters a member in the group's indexes. Change a member's ID or profile only while it is unlinked.
func (g *consumerGroup) link(m *consumerMember) {
	g.members[m.id] = m
	if m.instanceID != nil {
		g.instances[*m.instanceID] = m
	}
	g.count(m, +1)
}

// unlink leaves the member's pattern for dropIfUnused.
func (g *consumerGroup) unlink(m *consumerMember) {
	delete(g.members, m.id)
	if m.instanceID != nil {
		delete(g.instances, *m.instanceID)
	}
	g.count(m, -1)
}

func (g *consumerGroup) count(m *consumerMember, by int) {
	g.ownBytes += int64(by) * m.size(m.id)
	g.subscribe(m.topics, by)
	if m.pattern.text != "" {
		p := g.ensurePattern(m.pattern)
		p.members += by
		g.ownBytes += int64(by*len(p.topics)) * matchOverheadBytes
	}
	if m.assignor != "" {
		tally(g.votes, m.assignor, by)
	}
	if m.isClassic() {
		g.classicMembers += by
	}
	for _, p := range m.protocols {
		tally(g.supporters, p.name, by)
	}
}

func (g *consumerGroup) subscribe(topics []string, by int) {
	for _, name := range topics {
		tally(g.subscribed, name, by)
	}
	g.topicsVersion = 0
}

func tally(counts map[string]int, key string, by int) {
	if counts[key] += by; counts[key] == 0 {
		delete(counts, key)
	}
}

// put gives a member, which may be new, this ID and profile.
func (g *consumerGroup) put(m *consumerMember, id string, profile consumerProfile) {
	if g.members[m.id] == m {
		if id == m.id && reflect.DeepEqual(&profile, &m.consumerProfile) {
			return
		}
		g.unlink(m)
	}
	if id != m.id {
		g.unsaved.forget(g, m)
	}
	oldPattern := m.pattern
	m.id, m.consumerProfile = id, profile
	g.link(m)
	g.dropIfUnused(oldPattern)
	g.unsaved.profiles[m], g.unsaved.assignments[m] = true, true
}

func (g *consumerGroup) remove(m *consumerMember) {
	m.cancelAlarms()
	g.unlink(m)
	g.dropIfUnused(m.pattern)
	g.release(m.assigned)
	g.release(m.revoking)
	g.unsaved.forget(g, m)
}

func (m *consumerMember) cancelAlarms() {
	m.session.cancel()
	m.deadline.cancel()
}

func (g *consumerGroup) raiseEpoch() {
	g.epoch++
	g.unsaved.header = true
}

// size counts the partitions of its topics, for which there will be holders, or those that have one if they are more.
func (g *consumerGroup) size() int64 {
	return consumerGroupBytes(g.id) + g.ownBytes + int64(max(g.partitions, len(g.owners)))*partitionOverheadBytes
}

// account brings the budget up to date with a group.
func (c *Coordinator) account(g *consumerGroup) {
	size := g.size()
	c.budget.Charge(size - g.bytes)
	g.bytes = size
}

// dropConsumerGroup forgets a group, and returns the keys of its records, which are left for the caller to delete.
func (c *Coordinator) dropConsumerGroup(g *consumerGroup) obsoleteKeys {
	for _, m := range g.members {
		g.remove(m)
	}
	c.budget.Charge(-g.bytes)
	delete(c.consumerGroups, g.id)
	g.unsaved.obsolete.add(consumerGroupKey(g.id))
	return g.unsaved.obsolete
}

// renewConsumerSession restarts the member's session timeout.
func (c *Coordinator) renewConsumerSession(g *consumerGroup, m *consumerMember) {
	timeout := c.timingOf(g.id).Session
	if m.isClassic() {
		timeout = millis(m.sessionMillis)
	}
	c.schedule(&m.session, timeout, func() { c.evict(g, "its session timed out", m) })
}

// startDeadline gives the member its rebalance timeout, unless that is running.
func (c *Coordinator) startDeadline(g *consumerGroup, m *consumerMember) {
	if m.deadline.stop == nil {
		c.schedule(&m.deadline, millis(m.rebalanceMillis), func() { c.evict(g, "it did not finish a rebalance in time", m) })
	}
}

// evict removes members. If only classic ones are left, the group becomes a classic one.
func (c *Coordinator) evict(g *consumerGroup, reason string, members ...*consumerMember) {
	for _, m := range members {
		c.logger.Debug().Str("group", g.id).Str("member", m.id).Str("reason", reason).Msg("removed a group member")
		g.remove(m)
	}
	if c.mayDowngrade(g) {
		c.downgrade(g, false)
		return
	}
	c.afterDepartures(g)
	c.save(g)
}

func (c *Coordinator) afterDepartures(g *consumerGroup) {
	c.renewTopics(g)
	g.raiseEpoch()
	if len(g.members) == 0 {
		g.targetEpoch, g.targetMillis, g.emptiedMillis = g.epoch, 0, c.nowMillis()
		g.owners, g.subscribed = make(map[partition]*consumerMember), make(map[string]int) // a map never shrinks
	}
}
