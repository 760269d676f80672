package broker

import (
	"strings"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/groups"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/topicconfig"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// unknown stands for an offset, time, epoch or id that has no value.
	unknown = -1

	// maxPartitionsCreatedAtOnce is Kafka's limit for one request.
	maxPartitionsCreatedAtOnce = 10_000
)

// isInternal reports whether Kafka reserves the name for a coordinator's log.
func isInternal(topic string) bool {
	return topic == groups.OffsetsTopic || topic == "__transaction_state" || topic == "__share_group_state"
}

// refuseInternal keeps clients from changing a coordinator's log.
func refuseInternal(topic string) error {
	if isInternal(topic) {
		return wire.Errorf(wire.InvalidTopicException, "%s is an internal topic, which clients may only read", topic)
	}
	return nil
}

// findLog returns a partition's log, given the leader epoch that the client believes in.
func findLog(topic *storage.Topic, partition, epoch int32) (*storage.Log, error) {
	if topic == nil {
		return nil, errUnknownTopic
	}
	log := topic.Partition(partition)
	switch {
	case log == nil:
		return nil, errUnknownTopic
	case epoch == unknown || epoch == log.LeaderEpoch():
		return log, nil
	case epoch < log.LeaderEpoch():
		return nil, wire.FencedLeaderEpoch
	default:
		return nil, wire.UnknownLeaderEpoch
	}
}

func (b *Broker) configsOf(overrides map[string]string) topicconfig.Values {
	return topicconfig.Values{Overrides: overrides, Defaults: b.config.TopicDefaults}
}

// normalizeConfigs checks the overrides that a topic is about to get.
func (b *Broker) normalizeConfigs(overrides map[string]string) (map[string]string, error) {
	normal, err := topicconfig.Normalize(overrides, b.config.TopicDefaults)
	if err != nil {
		return nil, wire.Errorf(wire.InvalidConfig, "%v", err)
	}
	return normal, nil
}

// checkNewName tells why no topic of this name can be made. Hold b.changes.
func (b *Broker) checkNewName(name string) error {
	if err := storage.CheckTopicName(name); err != nil {
		return err
	}
	if b.store.Topic(name) != nil {
		return wire.Errorf(wire.TopicAlreadyExists, "Topic '%s' already exists.", name) // scripts match Kafka's words
	}
	if other, taken := b.census.names[collisionKey(name)]; taken {
		return wire.Errorf(wire.InvalidTopicException, "%s collides with the topic %s: '.' and '_' count as the same", name, other)
	}
	return refuseInternal(collisionKey(name)) // or it would keep the coordinator from making its own
}

func collisionKey(topic string) string { return strings.ReplaceAll(topic, ".", "_") }

// census sums up the clients' topics, so that checking a new one takes no walk
// over all the others.
type census struct {
	names      map[string]string // by collisionKey
	partitions int
}

func takeCensus(topics []*storage.Topic) census {
	c := census{names: make(map[string]string)}
	for _, topic := range topics {
		if !isInternal(topic.Name) {
			c.add(topic)
		}
	}
	return c
}

func (c *census) add(topic *storage.Topic) {
	c.names[collisionKey(topic.Name)] = topic.Name
	c.partitions += len(topic.Partitions)
}

func (c *census) remove(topic *storage.Topic) {
	delete(c.names, collisionKey(topic.Name))
	c.partitions -= len(topic.Partitions)
}

// checkRoom tells whether this many more partitions fit. Hold b.changes.
func (b *Broker) checkRoom(more int) error {
	if total := b.census.partitions + more; total > b.config.MaxPartitions {
		return wire.Errorf(wire.PolicyViolation, "this would make %d partitions, and the server's limit is %d", total, b.config.MaxPartitions)
	}
	return nil
}

// checkReplicas tells whether a client's own placement of a partition is possible.
func (b *Broker) checkReplicas(replicas []int32) error {
	if len(replicas) != 1 || replicas[0] != b.config.NodeID {
		return wire.Errorf(wire.InvalidReplicaAssignment, "the only possible assignment is [%d]", b.config.NodeID)
	}
	return nil
}

// countBy tells how often each key occurs among a request's items.
func countBy[Item any, Key comparable](items []Item, key func(Item) Key) map[Key]int {
	counts := make(map[Key]int, len(items))
	for _, item := range items {
		counts[key(item)]++
	}
	return counts
}

// distinctBy returns the first item with each key, in order.
func distinctBy[Item any, Key comparable](items []Item, key func(Item) Key) []Item {
	seen := make(map[Key]bool, len(items))
	distinct := make([]Item, 0, len(items))
	for _, item := range items {
		if k := key(item); !seen[k] {
			seen[k] = true
			distinct = append(distinct, item)
		}
	}
	return distinct
}
