package groups

import (
	"math"
	"time"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	// maxNameBytes is the longest string that old versions of the protocol, and our records, can carry.
	maxNameBytes = math.MaxInt16

	// maxMemberPrefixBytes is how much of a client's name goes into its member ID.
	maxMemberPrefixBytes = 1024

	// newMemberTimeout drops a member that has waited this long for its first round. Old clients that give up on a
	// join come back as somebody new, and their earlier selves would otherwise pile up.
	newMemberTimeout = 5 * time.Minute

	// repeatAllowanceBytes is how far a response may outgrow the whole state. Only a request that names the same
	// thing over and over gets there, and the rest of it is refused with INVALID_REQUEST.
	repeatAllowanceBytes = 4 << 20

	// What each thing is charged against MaxStateBytes, beyond its strings: its struct, map entry and timer.
	groupOverheadBytes      = 1024
	memberOverheadBytes     = 512
	protocolOverheadBytes   = 96
	invitationOverheadBytes = 384
	offsetOverheadBytes     = 160
)

// unavailable answers for a coordinator that is closed or cannot write. It is what Kafka says for a failed disk, and
// every client retries it.
const unavailable = wire.NotCoordinator

// hasRoom reports whether the state may grow by so many bytes. What does not grow always has room, so the groups
// that exist go on working when the limit is reached.
func (c *Coordinator) hasRoom(groupID string, growth int64) bool {
	if growth <= 0 || c.stateBytes+growth <= c.config.MaxStateBytes {
		return true
	}
	c.warnings.Warn().Str("group", groupID).Int64("limit", c.config.MaxStateBytes).
		Msg("refused a group request: group.max.state.bytes is used up; delete unused groups or raise it")
	return false
}

// maxCommitBytes follows the limit on the state, and so the memory budget: a commit is copied several times on its way
// to the journal.
func (c *Coordinator) maxCommitBytes() int64 {
	const divisor, least = 4, 512 << 10
	return min(max(c.config.MaxStateBytes/divisor, least), maxBatchBytes)
}

func (c *Coordinator) charge(g *group, bytes int64) {
	g.bytes += bytes
	c.stateBytes += bytes
}

func (c *Coordinator) responseBudget() int64 { return c.stateBytes + repeatAllowanceBytes }

func groupBytes(id string) int64 { return groupOverheadBytes + int64(len(id)) }

func invitationBytes(memberID string) int64 { return invitationOverheadBytes + int64(len(memberID)) }
