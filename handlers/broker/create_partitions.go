package broker

// CreatePartitions, v0-3.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

func (b *Broker) createPartitions(_ *dispatch.Call, request *kmsg.CreatePartitionsRequest) kmsg.Response {
	name := func(topic kmsg.CreatePartitionsRequestTopic) string { return topic.Topic }
	counts := countBy(request.Topics, name)

	response := kmsg.NewPtrCreatePartitionsResponse()
	for _, topic := range distinctBy(request.Topics, name) {
		err := errNamedTwice
		if counts[topic.Topic] == 1 {
			err = b.growTopic(topic, request.ValidateOnly)
		}
		result := kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic}
		result.ErrorCode, result.ErrorMessage = outcome(err)
		response.Topics = append(response.Topics, result)
	}
	return response
}

func (b *Broker) growTopic(wanted kmsg.CreatePartitionsRequestTopic, validateOnly bool) error {
	b.changes.Lock()
	defer b.changes.Unlock()
	topic := b.store.Topic(wanted.Topic)
	if topic == nil {
		return errUnknownTopic
	}
	if err := refuseInternal(topic.Name); err != nil {
		return err
	}
	more := int(wanted.Count) - len(topic.Partitions)
	switch {
	case more <= 0:
		return wire.Errorf(wire.InvalidPartitions, "the topic has %d partitions, so %d is no increase", len(topic.Partitions), wanted.Count)
	case wanted.Count > storage.MaxPartitions:
		return wire.Errorf(wire.InvalidPartitions, "a topic may have at most %d partitions", storage.MaxPartitions)
	case wanted.Assignment != nil && len(wanted.Assignment) != more:
		return wire.Errorf(wire.InvalidReplicaAssignment, "%d partitions are added, but %d are assigned", more, len(wanted.Assignment))
	}
	for _, assignment := range wanted.Assignment {
		if err := b.checkReplicas(assignment.Replicas); err != nil {
			return err
		}
	}
	if err := b.checkRoom(more); err != nil || validateOnly {
		return err
	}
	if _, err := b.store.AddPartitions(topic.Name, int(wanted.Count)); err != nil {
		return err
	}
	b.partitions += more
	b.groups.TopicsChanged()
	b.logger.Info().Str("topic", topic.Name).Int32("partitions", wanted.Count).Msg("added partitions")
	return nil
}
