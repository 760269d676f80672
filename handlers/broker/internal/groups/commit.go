package groups

import (
	"github.com/headgate-kafka/headgate/handlers/broker/internal/offsets"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstCommitVersionWithGroupNotFound   = 9
	firstTransactionalVersionWithNewCodes = 6 // of TxnOffsetCommit: GROUP_ID_NOT_FOUND and STALE_MEMBER_EPOCH
)

// AdmitCommit lets a classic group's members commit while joins are being collected, which is when they give up their
// partitions, but not between that and the new assignment. Outsiders may commit only to a group that has no members.
// A transaction is held to neither rule, since old producers cannot name their consumer.
func (c *Coordinator) AdmitCommit(sender offsets.Committer, commits []offsets.Commit) wire.ErrorCode {
	c.mu.Lock()
	defer c.unlock()
	g := c.groups[sender.Group]
	outsider := sender.Generation < 0
	switch {
	case c.closed:
		return unavailable
	case len(sender.Group) > maxNameBytes:
		return wire.InvalidGroupID
	case c.consumerGroups[sender.Group] != nil:
		return c.consumerGroups[sender.Group].admitCommit(sender, commits)
	case g == nil && outsider:
		if !c.budget.HasRoom(sender.Group, groupBytes(sender.Group)) {
			return wire.InvalidCommitOffsetSize
		}
		c.ensureGroup(sender.Group)
		return wire.None
	case g == nil && knowsNewCodes(sender):
		return wire.GroupIDNotFound
	case g == nil:
		return wire.IllegalGeneration
	case outsider && (g.state == empty || sender.Transactional && sender.MemberID == "" && sender.InstanceID == nil):
		return wire.None
	}
	m, code := g.identify(sender.MemberID, sender.InstanceID)
	switch {
	case code != wire.None:
		return code
	case sender.Generation != g.generation:
		return wire.IllegalGeneration
	case sender.Transactional:
		return wire.None
	case g.state == completing:
		return wire.RebalanceInProgress
	}
	c.renewSession(g, m)
	return wire.None
}

func knowsNewCodes(sender offsets.Committer) bool {
	if sender.Transactional {
		return sender.Version >= firstTransactionalVersionWithNewCodes
	}
	return sender.Version >= firstCommitVersionWithGroupNotFound
}
