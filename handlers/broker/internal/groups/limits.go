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

	// maxProfileBytes bounds what a member of a consumer group says of itself, which must fit in a batch of the journal.
	maxProfileBytes = 16 << 20

	// maxDecodedBytes bounds a classic subscription or assignment that a consumer group must read. Decoding one can take
	// 40 times its size.
	maxDecodedBytes = 1 << 20

	// recordOverheadBytes is the most that a batch spends on a record beside its key and value.
	recordOverheadBytes = 32

	// What each thing is charged against MaxStateBytes, beyond its strings: its struct, map entry and timer.
	groupOverheadBytes         = 1024
	memberOverheadBytes        = 512
	protocolOverheadBytes      = 96
	invitationOverheadBytes    = 384
	consumerGroupOverheadBytes = 3072
	consumerOverheadBytes      = 1280
	patternOverheadBytes       = 256
	matchOverheadBytes         = 16  // for each member of a pattern and topic that it matches, while they are assigned
	nameOverheadBytes          = 64  // of a topic in a subscription
	partitionOverheadBytes     = 192 // of a consumer group's topics: its target, its holder and its epoch
)

const (
	unavailable = journal.Unavailable

	fullMessage    = "group.max.state.bytes is used up; delete unused groups or raise it"
	repeatsMessage = "The request repeats its groups too often."
)

func (c *Coordinator) charge(g *group, bytes int64) {
	g.bytes += bytes
	c.budget.Charge(bytes)
}

func groupBytes(id string) int64 { return groupOverheadBytes + int64(len(id)) }

func consumerGroupBytes(id string) int64 { return consumerGroupOverheadBytes + int64(len(id)) }

func invitationBytes(memberID string) int64 { return invitationOverheadBytes + int64(len(memberID)) }
