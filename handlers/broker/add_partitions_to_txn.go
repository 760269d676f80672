package broker

// AddPartitionsToTxn, v0-5. Clients send up to v3. Later versions are those of brokers, and carry several transactions.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

func (b *Broker) addPartitionsToTxn(_ *dispatch.Call, request *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	const firstVersionWithFenced, firstBrokersVersion = 2, 4
	response := new(kmsg.AddPartitionsToTxnResponse)
	if request.Version < firstBrokersVersion {
		sender := senderOf(request.TransactionalID, request.ProducerID, request.ProducerEpoch)
		response.Topics = b.addPartitions(sender, request.Topics, false, request.Version >= firstVersionWithFenced)
		return response
	}
	for _, asked := range request.Transactions {
		topics := make([]kmsg.AddPartitionsToTxnRequestTopic, len(asked.Topics))
		for i, topic := range asked.Topics {
			topics[i] = kmsg.AddPartitionsToTxnRequestTopic(topic)
		}
		result := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: asked.TransactionalID}
		for _, topic := range b.addPartitions(senderOf(asked.TransactionalID, asked.ProducerID, asked.ProducerEpoch), topics, asked.VerifyOnly, true) {
			converted := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: topic.Topic}
			for _, partition := range topic.Partitions {
				converted.Partitions = append(converted.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition(partition))
			}
			result.Topics = append(result.Topics, converted)
		}
		response.Transactions = append(response.Transactions, result)
	}
	return response
}

// addPartitions adds all of them or none.
func (b *Broker) addPartitions(
	sender transactions.Sender, topics []kmsg.AddPartitionsToTxnRequestTopic, verifyOnly, knowsFenced bool,
) []kmsg.AddPartitionsToTxnResponseTopic {
	results := make([]kmsg.AddPartitionsToTxnResponseTopic, len(topics))
	var partitions []transactions.Partition
	code := wire.None
	for i, asked := range topics {
		results[i].Topic = asked.Topic
		topic := b.store.Topic(asked.Topic)
		for _, index := range asked.Partitions {
			result := kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index}
			if partition, ok := transactions.PartitionOf(topic, index); ok {
				partitions = append(partitions, partition)
			} else {
				result.ErrorCode, code = int16(wire.UnknownTopicOrPartition), wire.OperationNotAttempted
			}
			results[i].Partitions = append(results[i].Partitions, result)
		}
	}
	verifying := verifyOnly && code == wire.None
	if !verifyOnly && code == wire.None {
		code = b.transactions.Enlist(sender, partitions)
	}
	for _, topic := range results {
		for i, result := range topic.Partitions {
			if verifying {
				code = b.transactions.Verify(sender, topic.Topic, result.Partition)
			}
			if result.ErrorCode == 0 {
				topic.Partitions[i].ErrorCode = fencedAs(code, knowsFenced)
			}
		}
	}
	return results
}
