package broker

import (
	"fmt"
	"slices"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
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

// internalTopics are the names that Kafka reserves for its coordinators' logs.
var internalTopics = []string{journal.Topic, "__transaction_state", "__share_group_state"}

func isInternal(topic string) bool { return slices.Contains(internalTopics, topic) }

// refuseInternal keeps clients from changing a coordinator's log.
func refuseInternal(topic string) error {
	if isInternal(topic) {
		return wire.Errorf(wire.InvalidTopicException, "%s is an internal topic, which clients may only read", topic)
	}
	return nil
}

var noTopicID [16]byte

// topicReference is a topic as a request names it: by id if it has one, else by name.
type topicReference struct {
	name string
	id   [16]byte
}

func (b *Broker) findTopic(reference topicReference) (*storage.Topic, error) {
	if reference.id != noTopicID {
		if topic := b.store.TopicByID(reference.id); topic != nil {
			return topic, nil
		}
		return nil, wire.Errorf(wire.UnknownTopicID, "no topic has this id")
	}
	if topic := b.store.Topic(reference.name); topic != nil {
		return topic, nil
	}
	return nil, errUnknownTopic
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
	if b.store.Topic(name) != nil {
		return wire.Errorf(wire.TopicAlreadyExists, "Topic '%s' already exists.", name) // scripts match Kafka's words
	}
	for _, internal := range internalTopics {
		if b.store.Collide(name, internal) {
			return refuseInternal(internal) // or it would keep the coordinator from making its own
		}
	}
	return b.store.CheckNewName(name)
}

// adoptTopics counts the stored topics' partitions, and checks their configs:
// the files can be edited by hand, and reading a config relies on its check.
func (b *Broker) adoptTopics() error {
	for _, topic := range b.store.Topics() {
		if isInternal(topic.Name) {
			continue
		}
		if err := topicconfig.CheckStored(topic.Configs); err != nil {
			return fmt.Errorf("data directory %s: topic %s: %w", b.config.Directory, topic.Name, err)
		}
		b.partitions += len(topic.Partitions)
	}
	return nil
}

// checkRoom tells whether this many more partitions fit. Hold b.changes.
func (b *Broker) checkRoom(more int) error {
	if total := b.partitions + more; total > b.config.MaxPartitions {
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
