package groups

import (
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
)

const (
	maxNameBytes = journal.MaxNameBytes

	// maxMemberPrefixBytes is how much of a client's name goes into its member ID.
	maxMemberPrefixBytes = 1024

	// newMemberTimeout drops a member that has waited this long for its first round. Old clients that give up on a
	// join come back as somebody new, and their earlier selves would otherwise pile up.
	newMemberTimeout = 5 * time.Minute

	// What each thing is charged against MaxStateBytes, beyond its strings: its struct, map entry and timer.
	groupOverheadBytes      = 1024
	memberOverheadBytes     = 512
	protocolOverheadBytes   = 96
	invitationOverheadBytes = 384
)

const unavailable = journal.Unavailable

func (c *Coordinator) charge(g *group, bytes int64) {
	g.bytes += bytes
	c.budget.Charge(bytes)
}

func groupBytes(id string) int64 { return groupOverheadBytes + int64(len(id)) }

func invitationBytes(memberID string) int64 { return invitationOverheadBytes + int64(len(memberID)) }
