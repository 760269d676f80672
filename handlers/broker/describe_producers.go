package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// describeProducers serves DescribeProducers 0.
func (b *Broker) describeProducers(_ *dispatch.Call, request *kmsg.DescribeProducersRequest) kmsg.Response {
	response := new(kmsg.DescribeProducersResponse)
	var repeats repeatAllowance[*storage.Log]
	for _, asked := range request.Topics {
		topic, results := b.store.Topic(asked.Topic), kmsg.DescribeProducersResponseTopic{Topic: asked.Topic}
		// No message goes with it: one for each partition would be many times the request.
		missing := wire.UnknownTopicOrPartition
		if topic == nil && storage.CheckTopicName(asked.Topic) != nil {
			missing = wire.InvalidTopicException
		}
		for _, index := range asked.Partitions {
			result := kmsg.DescribeProducersResponseTopicPartition{Partition: index}
			switch log, err := findLog(topic, index, unknown); {
			case err != nil:
				result.ErrorCode = int16(missing)
			case !repeats.allows(log):
				result.ErrorCode = int16(wire.InvalidRequest)
			default:
				result.ActiveProducers = activeProducers(log)
				repeats.note(log, len(result.ActiveProducers))
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func activeProducers(log *storage.Log) []kmsg.DescribeProducersResponseTopicPartitionActiveProducer {
	states := log.Producers()
	active := make([]kmsg.DescribeProducersResponseTopicPartitionActiveProducer, len(states))
	for i, p := range states {
		active[i] = kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: p.ID, ProducerEpoch: int32(p.Epoch), LastSequence: p.LastSequence, LastTimestamp: p.LastTimestamp,
			CoordinatorEpoch: unknown, CurrentTxnStartOffset: p.FirstOffset,
		}
		if p.HasMarker {
			active[i].CoordinatorEpoch = transactions.CoordinatorEpoch
		}
	}
	return active
}
