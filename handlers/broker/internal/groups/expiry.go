package groups

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/offsets"
)

// consumerProtocolType is the one kind of group whose metadata the coordinator can read.
const consumerProtocolType = "consumer"

func (c *Coordinator) scheduleExpiry() {
	c.schedule(&c.expiry, c.config.OffsetsRetentionCheckInterval, func() {
		c.outbox = append(c.outbox, c.expireAll) // the offsets' lock comes first
		c.scheduleExpiry()
	})
}

func (c *Coordinator) expireAll() {
	c.withOffsets(func(held offsets.Held) {
		for _, g := range c.groups {
			c.expire(held, g)
		}
		for _, g := range c.consumerGroups {
			if held.Expire(g.id, g.reads, g.emptiedMillis) == nil && len(g.members) == 0 && !held.Has(g.id) {
				_ = c.deleteConsumerGroup(held, g)
			}
		}
	})
}

// expire deletes the offsets that nobody has used for the retention time, and the group once nothing is left of it.
// What cannot be written now is tried again at the next check.
func (c *Coordinator) expire(held offsets.Held, g *group) {
	if g.state != empty && g.state != stable {
		return
	}
	var usedMillis int64
	if g.state == empty && g.protocolType != "" {
		usedMillis = g.stateMillis // the last member may have been reading a quiet topic
	}
	if held.Expire(g.id, g.subscription(), usedMillis) == nil && g.state == empty && !held.Has(g.id) && len(g.invited) == 0 {
		_ = c.deleteGroup(held, g)
	}
}

// subscription returns a test for whether the group reads a topic. In doubt, it reads them all.
func (g *group) subscription() func(topic string) bool {
	topics := make(map[string]bool)
	for _, m := range g.members {
		if g.protocolType != consumerProtocolType || !addSubscribedTopics(topics, m.metadata(g.protocol)) {
			return func(string) bool { return true }
		}
	}
	return func(topic string) bool { return topics[topic] }
}

// addSubscribedTopics reads a consumer's metadata as version 0, with which every later version begins. It allocates
// for the names that are there, and not for the count that is claimed.
func addSubscribedTopics(topics map[string]bool, metadata []byte) bool {
	reader := kbin.Reader{Src: metadata}
	reader.Int16() // the version
	for range reader.ArrayLen() {
		if name := reader.String(); reader.Ok() {
			topics[name] = true
		}
	}
	reader.NullableBytes() // the assignor's own data
	return reader.Ok()
}
