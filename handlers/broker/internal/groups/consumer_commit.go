package groups

import (
	"github.com/headgate-kafka/headgate/handlers/broker/internal/offsets"
	"github.com/headgate-kafka/headgate/wire"
)

const firstCommitVersionWithMemberEpoch = 9

// admitCommit takes anything from a member in its present epoch. A commit can cross the heartbeat that raises the epoch,
// so an older one will do for partitions that the member has held ever since (KIP-1251).
func (g *consumerGroup) admitCommit(sender offsets.Committer, commits []offsets.Commit) wire.ErrorCode {
	m := g.members[sender.MemberID]
	switch {
	case sender.Generation < 0 && len(g.members) == 0,
		sender.Transactional && sender.Generation == -1 && sender.MemberID == "" && sender.InstanceID == nil:
		return wire.None
	case m == nil:
		return wire.UnknownMemberID
	case !sender.Transactional && !m.isClassic() && sender.Version < firstCommitVersionWithMemberEpoch:
		return wire.UnsupportedVersion
	case sender.Generation == m.epoch, sender.Generation < m.epoch && m.hasHeld(commits, sender.Generation):
		return wire.None
	case m.isClassic() || !knowsNewCodes(sender):
		return wire.IllegalGeneration
	}
	return wire.StaleMemberEpoch
}

func (m *consumerMember) hasHeld(commits []offsets.Commit, since int32) bool {
	for _, each := range commits {
		var p partition
		p.Topic, p.Index = each.Partition()
		granted, held := m.assigned[p]
		if !held {
			granted, held = m.revoking[p]
		}
		if !held || granted > since {
			return false
		}
	}
	return true
}

// AdmitFetch lets anybody read a group's offsets, but one who claims to be a consumer group's member must be one.
func (c *Coordinator) AdmitFetch(group string, memberID *string, epoch int32) wire.ErrorCode {
	if memberID == nil && epoch < 0 {
		return wire.None
	}
	c.mu.Lock()
	defer c.unlock()
	g := c.consumerGroups[group]
	switch {
	case g == nil:
		return wire.None
	case memberID == nil || g.members[*memberID] == nil:
		return wire.UnknownMemberID
	case g.members[*memberID].epoch == epoch:
		return wire.None
	case g.members[*memberID].isClassic():
		return wire.IllegalGeneration
	}
	return wire.StaleMemberEpoch
}
