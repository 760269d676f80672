package broker

// WriteTxnMarkers, v1-2, which is how kafka-transactions aborts a transaction in one partition. As in Kafka, the
// coordinator is not told. It is answered once the markers are on disk.

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/transactions"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

func (b *Broker) writeTxnMarkers(call *dispatch.Call, request *kmsg.WriteTxnMarkersRequest) kmsg.Response {
	response := &kmsg.WriteTxnMarkersResponse{Markers: make([]kmsg.WriteTxnMarkersResponseMarker, len(request.Markers))}
	later := call.Later()
	var remaining atomic.Int64 // unfinished syncs, and one for the handler
	remaining.Store(1)
	release := func() {
		if remaining.Add(-1) == 0 {
			later.Reply(response)
		}
	}
	for i, asked := range request.Markers {
		response.Markers[i].ProducerID = asked.ProducerID
		for _, topic := range asked.Topics {
			results := make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(topic.Partitions))
			response.Markers[i].Topics = append(response.Markers[i].Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic, Partitions: results})
			for j, index := range topic.Partitions {
				partition, end, err := b.writeMarker(&asked, topic.Topic, index)
				results[j].Partition, results[j].ErrorCode = index, int16(codeOf(err))
				if err != nil {
					continue
				}
				remaining.Add(1)
				partition.Log().AfterSync(end, func(err error) {
					results[j].ErrorCode = int16(codeOf(err))
					release()
				})
			}
		}
	}
	release()
	return nil
}

func (b *Broker) writeMarker(asked *kmsg.WriteTxnMarkersRequestMarker, topic string, index int32) (_ transactions.Partition, end int64, _ error) {
	const firstBumpingVersion = 2 // of transactions
	partition, ok := transactions.PartitionOf(b.store.Topic(topic), index)
	if !ok {
		return partition, 0, errUnknownTopic
	}
	switch known := partition.Log().Producer(asked.ProducerID); {
	case asked.ProducerID < 0 || asked.ProducerEpoch < 0:
		return partition, 0, wire.InvalidRequest
	case asked.ProducerEpoch < known.Epoch,
		asked.ProducerEpoch == known.Epoch && asked.TransactionVersion >= firstBumpingVersion && known.FirstOffset != unknown:
		return partition, 0, wire.InvalidProducerEpoch
	case known.HasMarker && asked.CoordinatorEpoch < transactions.CoordinatorEpoch:
		return partition, 0, wire.TransactionCoordinatorFenced
	}
	b.peerLogger.Warn().Str("topic", topic).Int32("partition", index).Int64("producer_id", asked.ProducerID).Bool("commit", asked.Committed).
		Msg("a client ends a transaction in one partition")
	end, err := b.transactions.AppendMarker(partition, wire.Marker{
		ProducerID: asked.ProducerID, ProducerEpoch: asked.ProducerEpoch, Commit: asked.Committed, CoordinatorEpoch: asked.CoordinatorEpoch,
	})
	return partition, end, err
}
