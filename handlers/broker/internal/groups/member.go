package groups

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// Client says who sent a join, for DescribeGroups to report.
type Client struct{ ID, Host string }

type protocol struct {
	name     string
	metadata []byte
}

// A profile is what a member says of itself in a join. It owns its bytes.
type profile struct {
	client          Client
	sessionMillis   int32
	rebalanceMillis int32
	protocols       []protocol // best first, each name once
}

type member struct {
	profile
	id         string
	instanceID *string // nil unless the member is static
	arrival    uint64
	assignment []byte

	isNew     bool // has not been through a round yet
	restored  bool // was read from the journal, and has not been heard from since
	owesSync  bool
	session   alarm
	joinReply func(*kmsg.JoinGroupResponse) // set while its join waits
	syncReply func(*kmsg.SyncGroupResponse) // set while its sync waits
}

func newProfile(request *kmsg.JoinGroupRequest, client Client) profile {
	p := profile{client: client, sessionMillis: request.SessionTimeoutMillis, rebalanceMillis: request.RebalanceTimeoutMillis}
	if request.Version == 0 {
		p.rebalanceMillis = p.sessionMillis
	}
	seen := make(map[string]bool)
	for _, offered := range request.Protocols {
		if !seen[offered.Name] {
			seen[offered.Name] = true
			p.protocols = append(p.protocols, protocol{offered.Name, bytes.Clone(offered.Metadata)})
		}
	}
	return p
}

func (p *profile) metadata(name string) []byte {
	for _, offered := range p.protocols {
		if offered.name == name {
			return offered.metadata
		}
	}
	return nil
}

func (p *profile) sameProtocols(other *profile) bool {
	return slices.EqualFunc(p.protocols, other.protocols, func(a, b protocol) bool {
		return a.name == b.name && bytes.Equal(a.metadata, b.metadata)
	})
}

func (p *profile) size() int64 {
	size := len(p.client.ID) + len(p.client.Host)
	for _, offered := range p.protocols {
		size += protocolOverheadBytes + len(offered.name) + len(offered.metadata)
	}
	return int64(size)
}

func (m *member) size() int64 {
	size := memberOverheadBytes + len(m.id) + len(m.assignment)
	if m.instanceID != nil {
		size += len(*m.instanceID)
	}
	return int64(size) + m.profile.size()
}

// newMemberID has Kafka's form, a name and a UUID. Assignors sort by it, and franz-go finds a static leader by it.
func newMemberID(name string) string {
	if len(name) > maxMemberPrefixBytes {
		name = strings.ToValidUTF8(name[:maxMemberPrefixBytes], "")
	}
	var id [16]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return fmt.Sprintf("%s-%x-%x-%x-%x-%x", name, id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

// link enters a member in the group's indexes and accounts. Change a member's ID or profile only while it is unlinked.
func (c *Coordinator) link(g *group, m *member) {
	if m.arrival == 0 {
		c.arrivals++
		m.arrival = c.arrivals
	}
	g.members[m.id] = m
	if m.instanceID != nil {
		g.instances[*m.instanceID] = m
	}
	for _, p := range m.protocols {
		g.supporters[p.name]++
	}
	c.charge(g, m.size())
}

func (c *Coordinator) unlink(g *group, m *member) {
	delete(g.members, m.id)
	if m.instanceID != nil {
		delete(g.instances, *m.instanceID)
	}
	for _, p := range m.protocols {
		if g.supporters[p.name]--; g.supporters[p.name] == 0 {
			delete(g.supporters, p.name)
		}
	}
	c.charge(g, -m.size())
}

func (c *Coordinator) assign(g *group, m *member, assignment []byte) {
	c.charge(g, int64(len(assignment)-len(m.assignment)))
	m.assignment = assignment
}

// dismiss ends a member's session and fails whatever it is waiting for.
func (c *Coordinator) dismiss(g *group, m *member, code wire.ErrorCode) {
	m.session.cancel()
	if m.joinReply != nil {
		memberID := m.id
		if code == wire.UnknownMemberID {
			memberID = ""
		}
		c.answerJoin(g, m, JoinError(memberID, code))
	}
	if m.syncReply != nil {
		c.answerSync(m, SyncError(code))
	}
}

// remove takes a member out. The caller then calls membersChanged.
func (c *Coordinator) remove(g *group, m *member, reason string) {
	c.logger.Debug().Str("group", g.id).Str("member", m.id).Str("reason", reason).Msg("removed a group member")
	c.dismiss(g, m, wire.UnknownMemberID)
	c.unlink(g, m)
}

// renewSession restarts the member's session timeout. A member cannot send heartbeats while its join or sync waits,
// so it does not expire then, and the answer renews the session.
func (c *Coordinator) renewSession(g *group, m *member) {
	if m.isNew {
		return // newMemberTimeout is running
	}
	c.schedule(&m.session, millis(m.sessionMillis), func() {
		if m.joinReply == nil && m.syncReply == nil {
			c.remove(g, m, "its session timed out")
			c.membersChanged(g)
		}
	})
}
