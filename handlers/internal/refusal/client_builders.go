package refusal

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// otherBuilders covers the APIs that cannot be denied by name, and whose refusal has more than one error, or
// differs from an empty response in more than that.
var otherBuilders = map[wire.APIKey]builder{
	wire.Produce:                      typed(produce),
	wire.Fetch:                        typed(fetch),
	wire.ListOffsets:                  typed(listOffsets),
	wire.OffsetForLeaderEpoch:         typed(offsetForLeaderEpoch),
	wire.DescribeProducers:            typed(describeProducers),
	wire.Metadata:                     typed(metadata),
	wire.DescribeTopicPartitions:      typed(describeTopicPartitions),
	wire.FindCoordinator:              typed(findCoordinator),
	wire.JoinGroup:                    typed(joinGroup),
	wire.DescribeGroups:               typed(describeGroups),
	wire.ConsumerGroupDescribe:        typed(consumerGroupDescribe),
	wire.ShareGroupDescribe:           typed(shareGroupDescribe),
	wire.StreamsGroupDescribe:         typed(streamsGroupDescribe),
	wire.StreamsGroupHeartbeat:        typed(streamsGroupHeartbeat),
	wire.DescribeShareGroupOffsets:    typed(describeShareGroupOffsets),
	wire.OffsetCommit:                 typed(offsetCommit),
	wire.OffsetFetch:                  typed(offsetFetch),
	wire.InitProducerID:               typed(initProducerID),
	wire.AddPartitionsToTxn:           typed(addPartitionsToTxn),
	wire.TxnOffsetCommit:              typed(txnOffsetCommit),
	wire.WriteTxnMarkers:              typed(writeTxnMarkers),
	wire.DescribeTransactions:         typed(describeTransactions),
	wire.DescribeUserSCRAMCredentials: typed(describeUserSCRAMCredentials),
	wire.DescribeLogDirs:              whole(wire.ClusterAuthorizationFailed),
	wire.DescribeDelegationToken:      whole(wire.DelegationTokenAuthorizationFailed),
}

// eachOf returns a result for each item.
func eachOf[Item, Result any](items []Item, result func(Item) Result) []Result {
	results := make([]Result, len(items))
	for i, item := range items {
		results[i] = result(item)
	}
	return results
}

func produce(request *kmsg.ProduceRequest, response *kmsg.ProduceResponse, reason Reason) {
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.ProduceResponseTopic{
			Topic: t.Topic, TopicID: t.TopicID,
			Partitions: eachOf(t.Partitions, func(p kmsg.ProduceRequestTopicPartition) kmsg.ProduceResponseTopicPartition {
				result := kmsg.NewProduceResponseTopicPartition()
				result.Partition, result.ErrorCode, result.BaseOffset = p.Partition, reason.forTopic(), -1
				return result
			}),
		})
	}
}

func fetch(request *kmsg.FetchRequest, response *kmsg.FetchResponse, reason Reason) {
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.FetchResponseTopic{
			Topic: t.Topic, TopicID: t.TopicID,
			Partitions: eachOf(t.Partitions, func(p kmsg.FetchRequestTopicPartition) kmsg.FetchResponseTopicPartition {
				result := kmsg.NewFetchResponseTopicPartition()
				result.Partition, result.ErrorCode, result.HighWatermark, result.RecordBatches = p.Partition, reason.forTopic(), -1, []byte{}
				return result
			}),
		})
	}
}

func listOffsets(request *kmsg.ListOffsetsRequest, response *kmsg.ListOffsetsResponse, reason Reason) {
	type partition = kmsg.ListOffsetsResponseTopicPartition
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{
			Topic: t.Topic,
			Partitions: eachOf(t.Partitions, func(p kmsg.ListOffsetsRequestTopicPartition) partition {
				return partition{Partition: p.Partition, ErrorCode: reason.forTopic(), Timestamp: -1, Offset: -1, LeaderEpoch: -1}
			}),
		})
	}
}

func offsetForLeaderEpoch(request *kmsg.OffsetForLeaderEpochRequest, response *kmsg.OffsetForLeaderEpochResponse, reason Reason) {
	type partition = kmsg.OffsetForLeaderEpochResponseTopicPartition
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.OffsetForLeaderEpochResponseTopic{
			Topic: t.Topic,
			Partitions: eachOf(t.Partitions, func(p kmsg.OffsetForLeaderEpochRequestTopicPartition) partition {
				return partition{Partition: p.Partition, ErrorCode: reason.forTopic(), LeaderEpoch: -1, EndOffset: -1}
			}),
		})
	}
}

func describeProducers(request *kmsg.DescribeProducersRequest, response *kmsg.DescribeProducersResponse, reason Reason) {
	type partition = kmsg.DescribeProducersResponseTopicPartition
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.DescribeProducersResponseTopic{
			Topic: t.Topic,
			Partitions: eachOf(t.Partitions, func(index int32) partition {
				return partition{Partition: index, ErrorCode: reason.forTopic(), ErrorMessage: &reason.Message}
			}),
		})
	}
}

// A topic that was asked for by id is not named.
func metadata(request *kmsg.MetadataRequest, response *kmsg.MetadataResponse, reason Reason) {
	const firstNullName = 12
	response.ErrorCode = reason.forTopic()
	for _, t := range request.Topics {
		result := kmsg.NewMetadataResponseTopic()
		result.Topic, result.TopicID, result.ErrorCode = t.Topic, t.TopicID, reason.forTopic()
		switch {
		case t.TopicID != [16]byte{} && request.Version >= firstNullName:
			result.Topic = nil
		case t.Topic == nil && request.Version < firstNullName:
			result.Topic = new("")
		}
		response.Topics = append(response.Topics, result)
	}
}

func describeTopicPartitions(request *kmsg.DescribeTopicPartitionsRequest, response *kmsg.DescribeTopicPartitionsResponse, reason Reason) {
	for _, t := range request.Topics {
		result := kmsg.NewDescribeTopicPartitionsResponseTopic()
		result.Topic, result.ErrorCode = &t.Topic, reason.forTopic()
		response.Topics = append(response.Topics, result)
	}
}

func initProducerID(_ *kmsg.InitProducerIDRequest, response *kmsg.InitProducerIDResponse, reason Reason) {
	response.ErrorCode, response.ProducerEpoch = reason.forCluster(), -1
}

func addPartitionsToTxn(request *kmsg.AddPartitionsToTxnRequest, response *kmsg.AddPartitionsToTxnResponse, reason Reason) {
	type partition = kmsg.AddPartitionsToTxnResponseTopicPartition
	response.ErrorCode = reason.forCluster()
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.AddPartitionsToTxnResponseTopic{
			Topic: t.Topic, Partitions: eachOf(t.Partitions, func(index int32) partition { return partition{Partition: index, ErrorCode: reason.forTopic()} }),
		})
	}
}

func txnOffsetCommit(request *kmsg.TxnOffsetCommitRequest, response *kmsg.TxnOffsetCommitResponse, reason Reason) {
	type partition = kmsg.TxnOffsetCommitResponseTopicPartition
	for _, t := range request.Topics {
		response.Topics = append(response.Topics, kmsg.TxnOffsetCommitResponseTopic{
			Topic: t.Topic, TopicID: t.TopicID,
			Partitions: eachOf(t.Partitions, func(p kmsg.TxnOffsetCommitRequestTopicPartition) partition {
				return partition{Partition: p.Partition, ErrorCode: reason.forTopic()}
			}),
		})
	}
}

func writeTxnMarkers(request *kmsg.WriteTxnMarkersRequest, response *kmsg.WriteTxnMarkersResponse, reason Reason) {
	type partition = kmsg.WriteTxnMarkersResponseMarkerTopicPartition
	for _, marker := range request.Markers {
		result := kmsg.WriteTxnMarkersResponseMarker{ProducerID: marker.ProducerID}
		for _, t := range marker.Topics {
			result.Topics = append(result.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{
				Topic: t.Topic, Partitions: eachOf(t.Partitions, func(index int32) partition { return partition{Partition: index, ErrorCode: reason.forCluster()} }),
			})
		}
		response.Markers = append(response.Markers, result)
	}
}

func describeTransactions(request *kmsg.DescribeTransactionsRequest, response *kmsg.DescribeTransactionsResponse, reason Reason) {
	for _, id := range request.TransactionalIDs {
		response.TransactionStates = append(response.TransactionStates, kmsg.DescribeTransactionsResponseTransactionState{
			TransactionalID: id, ErrorCode: reason.or(wire.TransactionalIDAuthorizationFailed),
		})
	}
}

func describeUserSCRAMCredentials(request *kmsg.DescribeUserSCRAMCredentialsRequest, response *kmsg.DescribeUserSCRAMCredentialsResponse, reason Reason) {
	response.ErrorCode, response.ErrorMessage = reason.forCluster(), &reason.Message
	for range request.Users {
		response.Results = append(response.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{ErrorCode: reason.forCluster(), ErrorMessage: &reason.Message})
	}
}
