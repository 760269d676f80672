package groups

import (
	"encoding/binary"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/assignor"
)

// A topicShape is what an assignment depends on.
type topicShape struct {
	id         [16]byte
	partitions int32
}

// TopicsChanged is to be called after a topic was created, deleted or grown. Each group looks at its next heartbeat.
func (c *Coordinator) TopicsChanged() { c.topicsVersion.Add(1) }

// renewTopics looks up the topics that the group reads, and reports whether they have changed. Partitions for which
// the budget has no room are left out, until it has.
func (c *Coordinator) renewTopics(g *consumerGroup) (changed bool) {
	version := c.topicsVersion.Load()
	if g.topicsVersion == version {
		return false
	}
	topics, partitions := make(map[string]topicShape), 0
	for name := range g.subscribed {
		if topic := c.store.Topic(name); topic != nil {
			topics[name] = topicShape{topic.ID, int32(len(topic.Partitions))}
			partitions += len(topic.Partitions)
		}
	}
	if c.budget.HasRoom(g.id, int64(partitions-max(g.partitions, len(g.owners)))*partitionOverheadBytes) {
		g.topicsVersion = version
	} else {
		partitions = 0
		for name, shape := range topics {
			if old := g.topics[name]; old.id == shape.id {
				topics[name], partitions = old, partitions+int(old.partitions)
			} else {
				delete(topics, name)
			}
		}
	}
	hash := hashTopics(topics)
	changed = hash != g.topicsHash
	g.topics, g.partitions, g.topicsHash = topics, partitions, hash
	return changed
}

// hashTopics is a sum, and so the same in any order. It is zero for none.
func hashTopics(topics map[string]topicShape) (sum uint64) {
	for _, shape := range topics {
		hash := fnv.New64a()
		_, _ = hash.Write(append(binary.BigEndian.AppendUint32(nil, uint32(shape.partitions)), shape.id[:]...))
		sum += hash.Sum64()
	}
	return sum
}

// assignorOf returns the assignor that most members ask for. The server's order breaks a tie.
func (c *Coordinator) assignorOf(g *consumerGroup) string {
	return slices.MaxFunc(c.assignors, func(a, b string) int { return g.votes[a] - g.votes[b] })
}

// renewTarget assigns the partitions anew if the group's epoch has risen. While members come in a crowd, it does so
// only once in the assignment interval.
func (c *Coordinator) renewTarget(g *consumerGroup) {
	now := c.nowMillis()
	age := time.Duration(now-g.targetMillis) * time.Millisecond
	if g.targetEpoch >= g.epoch || g.targetMillis != 0 && age >= 0 && age < c.timingOf(g.id).Assignment {
		return
	}
	members := g.roster()
	previous, subscribers := make([][]partition, len(members)), make(map[string][]int)
	for i, m := range members {
		previous[i] = m.target
		for _, names := range [][]string{m.topics, g.matchedBy(m)} {
			for _, name := range names {
				if others := subscribers[name]; g.topics[name].partitions > 0 && (len(others) == 0 || others[len(others)-1] != i) {
					subscribers[name] = append(others, i)
				}
			}
		}
	}
	var topics []assignor.Topic
	for _, name := range slices.Sorted(maps.Keys(subscribers)) {
		topics = append(topics, assignor.Topic{ID: g.topics[name].id, Partitions: g.topics[name].partitions, Subscribers: subscribers[name]})
	}
	for i, target := range assignor.Named(c.assignorOf(g))(topics, previous) {
		if m := members[i]; !slices.Equal(m.target, target) {
			m.target, g.unsaved.assignments[m] = target, true
		}
	}
	g.targetEpoch, g.targetMillis, g.unsaved.header = g.epoch, now, true
	c.rebalances++
	c.logger.Debug().Str("group", g.id).Int32("epoch", g.epoch).Int("members", len(members)).Msg("assigned a group's partitions")
}
