package groups

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// consumerProtocolType is the one kind of group whose metadata the coordinator can read.
const consumerProtocolType = "consumer"

func (c *Coordinator) scheduleExpiry() {
	c.schedule(&c.expiry, c.config.OffsetsRetentionCheckInterval, func() {
		for _, g := range c.groups {
			c.expire(g)
		}
		c.scheduleExpiry()
	})
}

// expire deletes the offsets that nobody has used for the retention time, and the group once nothing is left of it.
// What cannot be written now is tried again at the next check.
func (c *Coordinator) expire(g *group) {
	if g.state != empty && g.state != stable {
		return
	}
	now, reads := c.nowMillis(), g.subscription()
	var expired []partition
	for p, value := range g.offsets {
		if !reads(p.topic) && now >= c.expiryMillis(g, value) {
			expired = append(expired, p)
		}
	}
	if c.deleteOffsets(g, expired) == wire.None && g.state == empty && len(g.offsets) == 0 && len(g.invited) == 0 {
		_ = c.deleteGroup(g)
	}
}

func (c *Coordinator) expiryMillis(g *group, value committed) int64 {
	if value.expireMillis != 0 {
		return value.expireMillis
	}
	lastUse := value.commitMillis
	if g.state == empty && g.protocolType != "" {
		lastUse = max(lastUse, g.stateMillis) // the last member may have been reading a quiet topic
	}
	return lastUse + c.config.OffsetsRetention.Milliseconds()
}

// subscription returns a test for whether the group reads a topic. In doubt, it reads them all.
func (g *group) subscription() func(topic string) bool {
	topics := make(map[string]bool)
	for _, m := range g.members {
		names, ok := subscribedTopics(m.metadata(g.protocol))
		if !ok || g.protocolType != consumerProtocolType {
			return func(string) bool { return true }
		}
		for _, name := range names {
			topics[name] = true
		}
	}
	return func(topic string) bool { return topics[topic] }
}

// subscribedTopics reads a consumer's metadata as version 0, with which every later version begins.
func subscribedTopics(metadata []byte) ([]string, bool) {
	const versionBytes = 2
	if len(metadata) < versionBytes {
		return nil, false
	}
	var subscription kmsg.ConsumerMemberMetadata
	err := subscription.ReadFrom(slices.Concat(make([]byte, versionBytes), metadata[versionBytes:]))
	return subscription.Topics, err == nil
}
