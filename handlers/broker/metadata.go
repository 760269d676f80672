package broker

// Metadata, v0-13. A topic that the request creates is answered at once, where
// Kafka first says that it is unknown.

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// maxAutoCreations bounds the syncs that one request can cause. Topics past it
// are answered as unknown, and made when the client asks again.
const maxAutoCreations = 64

// The gate takes away what a policy does not allow.
const (
	commonOperations = 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
	topicOperations   = commonOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete
	clusterOperations = commonOperations | 1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
)

func (b *Broker) metadata(call *dispatch.Call, request *kmsg.MetadataRequest) kmsg.Response {
	response := kmsg.NewPtrMetadataResponse()
	host, port := call.Listener().Advertised(call.Peer())
	response.Brokers = []kmsg.MetadataResponseBroker{{NodeID: b.config.NodeID, Host: host, Port: port}}
	response.ClusterID = new(b.store.ClusterID())
	response.ControllerID = b.config.NodeID
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = clusterOperations
	}

	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for _, topic := range b.store.Topics() {
			response.Topics = append(response.Topics, b.describeTopic(topic))
		}
	} else {
		response.Topics = b.describeRequestedTopics(request)
	}
	if request.IncludeTopicAuthorizedOperations {
		for i := range response.Topics {
			if response.Topics[i].TopicID != noTopicID && response.Topics[i].ErrorCode != 0 {
				continue // an unknown id names nothing to be authorized for
			}
			response.Topics[i].AuthorizedOperations = topicOperations
		}
	}
	return response
}

func referenceInMetadata(topic kmsg.MetadataRequestTopic) topicReference {
	if topic.TopicID != noTopicID || topic.Topic == nil {
		return topicReference{id: topic.TopicID}
	}
	return topicReference{name: *topic.Topic}
}

func (b *Broker) describeRequestedTopics(request *kmsg.MetadataRequest) []kmsg.MetadataResponseTopic {
	creations := 0
	if b.config.AutoCreateTopics && (request.AllowAutoTopicCreation || request.Version < 4) {
		creations = maxAutoCreations
	}
	var described []kmsg.MetadataResponseTopic
	for _, requested := range distinctBy(request.Topics, referenceInMetadata) {
		reference := referenceInMetadata(requested)
		topic, err := b.findTopic(reference)
		if errors.Is(err, wire.UnknownTopicOrPartition) {
			if nameErr := storage.CheckTopicName(reference.name); nameErr != nil {
				err = nameErr
			} else if creations > 0 && (reference.name == journal.Topic || !isInternal(reference.name)) {
				creations--
				topic, err = b.autoCreate(reference.name)
			}
		}
		if err == nil {
			described = append(described, b.describeTopic(topic))
			continue
		}
		failed := kmsg.NewMetadataResponseTopic()
		failed.ErrorCode, failed.TopicID = int16(codeOf(err)), reference.id
		if reference.id == noTopicID || request.Version < 12 { // a null name came with v12
			failed.Topic, failed.IsInternal = &reference.name, isInternal(reference.name)
		}
		described = append(described, failed)
	}
	return described
}

func (b *Broker) autoCreate(name string) (*storage.Topic, error) {
	if name == journal.Topic {
		err := b.journal.Create()
		return b.store.Topic(name), err
	}
	b.changes.Lock()
	defer b.changes.Unlock()
	if topic := b.store.Topic(name); topic != nil {
		return topic, nil // another request was first
	}
	if err := b.checkNewName(name); err != nil {
		return nil, err
	}
	if err := b.checkRoom(int(b.config.DefaultPartitions)); err != nil {
		return nil, err
	}
	return b.addTopic(name, int(b.config.DefaultPartitions), nil)
}

func (b *Broker) describeTopic(topic *storage.Topic) kmsg.MetadataResponseTopic {
	described := kmsg.NewMetadataResponseTopic()
	described.Topic, described.TopicID, described.IsInternal = &topic.Name, topic.ID, isInternal(topic.Name)
	described.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(topic.Partitions))
	for i, log := range topic.Partitions {
		described.Partitions[i] = kmsg.MetadataResponseTopicPartition{
			Partition:   int32(i),
			Leader:      b.config.NodeID,
			LeaderEpoch: log.LeaderEpoch(),
			Replicas:    b.replicas,
			ISR:         b.replicas,
		}
	}
	return described
}
