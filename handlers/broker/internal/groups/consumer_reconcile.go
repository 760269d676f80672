package groups

import (
	"iter"
	"slices"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/assignor"
)

// progress says how far a member is on its way to its target. The values are stored.
type progress int8

const (
	settled  progress = iota // it has all that its epoch gives it
	revoking                 // it must give up partitions before its epoch rises
	waiting                  // others still hold some of its target
)

// A claim lists what a member says that it holds. Nil means that it did not say.
type claim iter.Seq[partition]

// mayHold reports whether the member may still hold any of these.
func (c claim) mayHold(partitions holdings) bool {
	if c == nil {
		return len(partitions) > 0
	}
	for p := range c {
		if _, held := partitions[p]; held {
			return true
		}
	}
	return false
}

// isWithin reports whether the member has said that it holds nothing but these.
func (c claim) isWithin(partitions holdings) bool {
	if c == nil {
		return false
	}
	for p := range c {
		if _, held := partitions[p]; !held {
			return false
		}
	}
	return true
}

// reconcile takes a member one step toward its target, and reports whether its assignment has changed.
func (c *Coordinator) reconcile(g *consumerGroup, m *consumerMember, owned claim, resubscribed bool) (changed bool) {
	epoch, previousEpoch, before := m.epoch, m.previousEpoch, m.progress
	switch {
	case m.progress == revoking && (owned == nil || owned.mayHold(m.revoking)), m.progress == settled && m.epoch == g.targetEpoch:
		if !resubscribed {
			return false
		}
		// It cannot advance, but it need not wait for a new target to drop the topics that it has left.
		reads := c.readsOf(g, m)
		changed = g.revoke(m, reads)
		if changed {
			g.awaitRevocation(m, owned)
		}
	default:
		changed = c.advance(g, m, owned)
	}
	if changed || m.epoch != epoch || m.previousEpoch != previousEpoch || m.progress != before {
		g.unsaved.assignments[m] = true
		if !m.isClassic() {
			m.deadline.cancel()
			if m.progress == revoking {
				c.startDeadline(g, m)
			}
		}
	}
	return changed
}

// advance has the member give up what is not in its target. Only with that done does it enter the target's epoch, and
// get what the others have let go.
func (c *Coordinator) advance(g *consumerGroup, m *consumerMember, owned claim) (changed bool) {
	g.release(m.revoking)
	reads := c.readsOf(g, m)
	changed = g.revoke(m, func(p partition) bool {
		_, targeted := slices.BinarySearchFunc(m.target, p, assignor.Compare)
		return targeted && reads(p)
	})
	if g.awaitRevocation(m, owned) {
		return changed
	}
	m.previousEpoch, m.epoch, m.progress = m.epoch, g.targetEpoch, settled
	for _, p := range m.target {
		switch owner := g.owners[p]; {
		case owner == m || !reads(p):
		case owner != nil:
			m.progress = waiting
		default:
			g.owners[p], m.assigned[p], changed = m, m.epoch, true
		}
	}
	return changed
}

// revoke takes from a member's assignment what it may not keep.
func (g *consumerGroup) revoke(m *consumerMember, keeps func(partition) bool) (revoked bool) {
	for p, epoch := range m.assigned {
		if !keeps(p) {
			delete(m.assigned, p)
			m.revoking[p], revoked = epoch, true
		}
	}
	return revoked
}

// awaitRevocation reports whether the member has something to give up. What it does not hold is free at once.
func (g *consumerGroup) awaitRevocation(m *consumerMember, owned claim) bool {
	if !owned.mayHold(m.revoking) {
		g.release(m.revoking)
		return false
	}
	m.previousEpoch, m.progress = m.epoch, revoking
	return true
}

func (g *consumerGroup) release(partitions holdings) {
	for p := range partitions {
		delete(g.owners, p)
	}
	clear(partitions)
}

// readsOf returns a test for whether a partition's topic exists and the member subscribes to it.
func (c *Coordinator) readsOf(g *consumerGroup, m *consumerMember) func(partition) bool {
	matched := g.matchedBy(m)
	return func(p partition) bool {
		topic := c.store.TopicByID(p.Topic)
		if topic == nil {
			return false
		}
		_, named := slices.BinarySearch(m.topics, topic.Name)
		_, matches := slices.BinarySearch(matched, topic.Name)
		return named || matches
	}
}

// isBlocked reports whether another member still holds some of this one's target.
func (g *consumerGroup) isBlocked(m *consumerMember) bool {
	return slices.ContainsFunc(m.target, func(p partition) bool { return g.owners[p] != nil && g.owners[p] != m })
}

// byTopic yields the indexes of each topic among sorted partitions.
func byTopic(partitions []partition) iter.Seq2[[16]byte, []int32] {
	return func(yield func([16]byte, []int32) bool) {
		var indexes []int32
		for i, p := range partitions {
			indexes = append(indexes, p.Index)
			if i+1 == len(partitions) || partitions[i+1].Topic != p.Topic {
				if !yield(p.Topic, indexes) {
					return
				}
				indexes = nil
			}
		}
	}
}

func sortedPartitions(all ...holdings) []partition {
	var partitions []partition
	for _, each := range all {
		for p := range each {
			partitions = append(partitions, p)
		}
	}
	slices.SortFunc(partitions, assignor.Compare)
	return partitions
}
