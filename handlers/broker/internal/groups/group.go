package groups

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// A state is spelled as DescribeGroups reports it.
type state string

const (
	empty      state = "Empty"
	preparing  state = "PreparingRebalance"
	completing state = "CompletingRebalance"
	stable     state = "Stable"
	dead       state = "Dead" // reported for a group that does not exist
)

type group struct {
	id           string
	state        state
	stateMillis  int64 // when the state was entered
	generation   int32
	protocolType string // empty until somebody has joined
	protocol     string // chosen for this generation
	leader       string // a member ID

	members    map[string]*member // by member ID
	instances  map[string]*member // the static members, by instance ID
	invited    map[string]*alarm  // member IDs that were handed out and not used yet
	supporters map[string]int     // for each protocol, how many members offer it
	joined     int                // members whose join is waiting

	deadline    alarm // ends the wait for joins, or for syncs
	delaying    bool  // the first round is being held open for more members
	sawNewcomer bool  // somebody joined during the current delay

	obsolete obsoleteKeys // left by the consumer group that it was
	bytes    int64        // the group's share of the budget, without its offsets
}

// ensureGroup returns the group, which it creates if need be.
func (c *Coordinator) ensureGroup(id string) *group {
	g := c.groups[id]
	if g == nil {
		g = &group{
			id:          id,
			state:       empty,
			stateMillis: c.nowMillis(),
			members:     make(map[string]*member),
			instances:   make(map[string]*member),
			invited:     make(map[string]*alarm),
			supporters:  make(map[string]int),
		}
		c.groups[id] = g
		c.charge(g, groupBytes(id))
	}
	return g
}

// dropGroup forgets a group that has no members.
func (c *Coordinator) dropGroup(g *group) {
	for _, invitation := range g.invited {
		invitation.cancel()
	}
	c.charge(g, -g.bytes)
	delete(c.groups, g.id)
}

func (c *Coordinator) enter(g *group, next state) {
	g.state, g.stateMillis = next, c.nowMillis()
}

// memberOfGeneration finds the sender of a heartbeat or a sync.
func (c *Coordinator) memberOfGeneration(groupID, memberID string, instanceID *string, generation int32) (*group, *member, wire.ErrorCode) {
	g := c.groups[groupID]
	switch {
	case c.closed:
		return nil, nil, unavailable
	case groupID == "":
		return nil, nil, wire.InvalidGroupID
	case g == nil:
		return nil, nil, wire.UnknownMemberID
	}
	m, code := g.identify(memberID, instanceID)
	if code == wire.None && generation != g.generation {
		code = wire.IllegalGeneration
	}
	return g, m, code
}

// identify finds a member, and fences one whose instance has since come back under another member ID.
//
// A restored ID fences nobody until its owner has used it. The instance may hold a newer one that was never saved, and
// clients take a fence as fatal.
func (g *group) identify(memberID string, instanceID *string) (*member, wire.ErrorCode) {
	m := g.members[memberID]
	if instanceID != nil {
		m = g.instances[*instanceID]
	}
	switch {
	case m == nil, m.id != memberID && m.restored:
		return nil, wire.UnknownMemberID
	case m.id != memberID:
		return nil, wire.FencedInstanceID
	}
	m.restored = false
	return m, wire.None
}

// roster lists the members, oldest first.
func (g *group) roster() []*member {
	return slices.SortedFunc(maps.Values(g.members), func(a, b *member) int { return cmp.Compare(a.arrival, b.arrival) })
}

// accepts reports whether a join offers a protocol that every member shares.
func (g *group) accepts(request *kmsg.JoinGroupRequest) bool {
	if g.state == empty {
		return request.ProtocolType != "" && len(request.Protocols) > 0
	}
	return request.ProtocolType == g.protocolType &&
		slices.ContainsFunc(request.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return g.shares(p.Name) })
}

func (g *group) shares(protocol string) bool { return g.supporters[protocol] == len(g.members) }

// electProtocol gives each member one vote, for the shared protocol that it likes best.
func (g *group) electProtocol() string {
	votes := make(map[string]int)
	winner, most := "", 0
	for _, m := range g.roster() {
		for _, p := range m.protocols {
			if g.shares(p.name) {
				if votes[p.name]++; votes[p.name] > most {
					winner, most = p.name, votes[p.name]
				}
				break
			}
		}
	}
	return winner
}

// rebalanceMillis is how long the most patient member allows for a round.
func (g *group) rebalanceMillis() int32 {
	var longest int32
	for _, m := range g.members {
		longest = max(longest, m.rebalanceMillis)
	}
	return longest
}
