package broker

// DescribeQuorum, v0-2. This node is the one voter, and leads from each start. Its topics are kept in files and not in
// a metadata log, so that log is reported as empty.

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

const metadataTopic = "__cluster_metadata"

func (b *Broker) describeQuorum(call *dispatch.Call, request *kmsg.DescribeQuorumRequest) kmsg.Response {
	if !asksForMetadataLog(request) {
		return unknownQuorums(request)
	}
	now := time.Now().UnixMilli()
	host, port := call.Listener().Advertised(call.Peer())
	return &kmsg.DescribeQuorumResponse{
		Topics: []kmsg.DescribeQuorumResponseTopic{{Topic: metadataTopic, Partitions: []kmsg.DescribeQuorumResponseTopicPartition{{
			LeaderID:    b.config.NodeID,
			LeaderEpoch: b.store.LeaderEpoch() + 1, // A quorum's first election begins epoch 1.
			CurrentVoters: []kmsg.DescribeQuorumResponseTopicPartitionReplicaState{
				{ReplicaID: b.config.NodeID, LastFetchTimestamp: now, LastCaughtUpTimestamp: now},
			},
		}}}},
		Nodes: []kmsg.DescribeQuorumResponseNode{{NodeID: b.config.NodeID, Listeners: []kmsg.DescribeQuorumResponseNodeListener{
			{Name: call.Listener().Name, Host: host, Port: uint16(port)},
		}}},
	}
}

func asksForMetadataLog(request *kmsg.DescribeQuorumRequest) bool {
	if len(request.Topics) != 1 {
		return false
	}
	topic := request.Topics[0]
	return topic.Topic == metadataTopic && len(topic.Partitions) == 1 && topic.Partitions[0].Partition == 0
}

func unknownQuorums(request *kmsg.DescribeQuorumRequest) *kmsg.DescribeQuorumResponse {
	response := new(kmsg.DescribeQuorumResponse)
	code, message := outcome(wire.Errorf(wire.UnknownTopicOrPartition, "ask for %s-0 alone", metadataTopic))
	for _, topic := range request.Topics {
		result := kmsg.DescribeQuorumResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			result.Partitions = append(result.Partitions, kmsg.DescribeQuorumResponseTopicPartition{Partition: partition.Partition, ErrorCode: code, ErrorMessage: message})
		}
		response.Topics = append(response.Topics, result)
	}
	return response
}
