package broker

// DeleteTopics, v0-6. Fetches that wait on a deleted topic are answered at once.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

func (b *Broker) deleteTopics(_ *dispatch.Call, request *kmsg.DeleteTopicsRequest) kmsg.Response {
	topics := request.Topics
	for _, name := range request.TopicNames { // before v6
		topics = append(topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	counts := countBy(topics, referenceInDeletion)

	response := kmsg.NewPtrDeleteTopicsResponse()
	for _, topic := range distinctBy(topics, referenceInDeletion) {
		result := kmsg.DeleteTopicsResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		reference := referenceInDeletion(topic)
		var err error
		switch {
		case (topic.Topic == nil) == (topic.TopicID == noTopicID):
			err = wire.Errorf(wire.InvalidRequest, "give either the topic's name or its id")
		case counts[reference] > 1:
			err = errNamedTwice
		default:
			err = b.deleteTopic(reference, &result)
		}
		result.ErrorCode, result.ErrorMessage = outcome(err)
		response.Topics = append(response.Topics, result)
	}
	return response
}

func referenceInDeletion(topic kmsg.DeleteTopicsRequestTopic) topicReference {
	reference := topicReference{id: topic.TopicID}
	if topic.Topic != nil {
		reference.name = *topic.Topic
	}
	return reference
}

// deleteTopic gives result the name and id of the topic that it finds.
func (b *Broker) deleteTopic(reference topicReference, result *kmsg.DeleteTopicsResponseTopic) error {
	b.changes.Lock()
	defer b.changes.Unlock()
	topic, err := b.findTopic(reference)
	if err != nil {
		return err
	}
	result.Topic, result.TopicID = &topic.Name, topic.ID
	if err := refuseInternal(topic.Name); err != nil {
		return err
	}
	err = b.store.DeleteTopic(topic.Name)
	if b.store.Topic(topic.Name) == nil { // also when its files could not be removed
		b.offsets.TopicDeleted(topic.Name)
		b.groups.TopicsChanged()
		b.partitions -= len(topic.Partitions)
		b.logger.Info().Str("topic", topic.Name).Msg("deleted topic")
	}
	return err
}
