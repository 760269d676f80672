package broker

// CreateTopics, v0-7. A topic is on disk before it is answered.

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/topicconfig"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

var errTooManyAtOnce = wire.Errorf(wire.PolicyViolation, "one request may create at most %d partitions", maxPartitionsCreatedAtOnce)

func (b *Broker) createTopics(_ *dispatch.Call, request *kmsg.CreateTopicsRequest) kmsg.Response {
	name := func(topic kmsg.CreateTopicsRequestTopic) string { return topic.Topic }
	counts := countBy(request.Topics, name)
	total := 0
	for _, topic := range request.Topics {
		if counts[topic.Topic] == 1 {
			total += max(1, b.partitionsWanted(topic))
		}
	}

	response := kmsg.NewPtrCreateTopicsResponse()
	for _, topic := range distinctBy(request.Topics, name) {
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic = topic.Topic
		var err error
		switch {
		case counts[topic.Topic] > 1:
			err = errNamedTwice
		case total > maxPartitionsCreatedAtOnce:
			err = errTooManyAtOnce
		default:
			err = b.createTopic(topic, request.ValidateOnly, &result)
		}
		result.ErrorCode, result.ErrorMessage = outcome(err)
		response.Topics = append(response.Topics, result)
	}
	return response
}

func (b *Broker) partitionsWanted(topic kmsg.CreateTopicsRequestTopic) int {
	if topic.NumPartitions == unknown {
		return cmp.Or(len(topic.ReplicaAssignment), int(b.config.DefaultPartitions))
	}
	return int(topic.NumPartitions)
}

// createTopic checks in Kafka's order, so that a request with several faults
// gets the same code. It fills in result on success.
func (b *Broker) createTopic(topic kmsg.CreateTopicsRequestTopic, validateOnly bool, result *kmsg.CreateTopicsResponseTopic) error {
	b.changes.Lock()
	defer b.changes.Unlock()
	if err := b.checkNewName(topic.Topic); err != nil {
		return err
	}
	sent, err := configsSent(topic)
	if err != nil {
		return err
	}
	overrides, err := b.normalizeConfigs(sent)
	if err != nil {
		return err
	}
	if err := b.checkPlacement(topic); err != nil {
		return err
	}
	partitions := b.partitionsWanted(topic)
	if err := b.checkRoom(partitions); err != nil {
		return err
	}
	if !validateOnly {
		created, err := b.addTopic(topic.Topic, partitions, overrides)
		if err != nil {
			return err
		}
		result.TopicID = created.ID
	}

	result.NumPartitions, result.ReplicationFactor = int32(partitions), 1
	for i := range topicconfig.Keys {
		key := &topicconfig.Keys[i]
		winner := b.configsOf(sent).Layers(key)[0] // Kafka echoes values as they were spelled
		result.Configs = append(result.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: key.Name, Value: &winner.Value, Source: int8(winner.Source)})
	}
	return nil
}

func configsSent(topic kmsg.CreateTopicsRequestTopic) (map[string]string, error) {
	overrides := make(map[string]string, len(topic.Configs))
	for _, config := range topic.Configs {
		if config.Value == nil {
			return nil, wire.Errorf(wire.InvalidConfig, "the value of %.100q is null", config.Name)
		}
		overrides[config.Name] = *config.Value
	}
	return overrides, nil
}

func (b *Broker) checkPlacement(topic kmsg.CreateTopicsRequestTopic) error {
	switch factor := topic.ReplicationFactor; {
	case len(topic.ReplicaAssignment) > 0:
		return b.checkAssignment(topic)
	case factor == 0 || factor < unknown:
		return wire.Errorf(wire.InvalidReplicationFactor, "the replication factor must be 1, or -1 for the default")
	case topic.NumPartitions == 0 || topic.NumPartitions < unknown:
		return wire.Errorf(wire.InvalidPartitions, "the number of partitions must be positive, or -1 for the default")
	case factor > 1:
		return wire.Errorf(wire.InvalidReplicationFactor, "a replication factor of %d needs as many brokers, and there is 1", factor)
	}
	return nil
}

func (b *Broker) checkAssignment(topic kmsg.CreateTopicsRequestTopic) error {
	if topic.NumPartitions != unknown || topic.ReplicationFactor != unknown {
		return wire.Errorf(wire.InvalidRequest, "with an assignment, the number of partitions and the replication factor must be -1")
	}
	assigned := make([]bool, len(topic.ReplicaAssignment))
	for _, assignment := range topic.ReplicaAssignment {
		index := int(assignment.Partition)
		if index < 0 || index >= len(assigned) || assigned[index] {
			return wire.Errorf(wire.InvalidReplicaAssignment, "the assignment must name each partition from 0 to %d once", len(assigned)-1)
		}
		assigned[index] = true
		if err := b.checkReplicas(assignment.Replicas); err != nil {
			return err
		}
	}
	return nil
}

// addTopic makes a topic that has passed its checks. Hold b.changes.
func (b *Broker) addTopic(name string, partitions int, overrides map[string]string) (*storage.Topic, error) {
	topic, err := b.store.CreateTopic(name, partitions, overrides)
	if err == nil {
		b.partitions += partitions
		b.groups.TopicsChanged()
		b.logger.Info().Str("topic", name).Int("partitions", partitions).Msg("created topic")
	}
	return topic, err
}
