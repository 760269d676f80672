package broker

// ListOffsets, v0-10. Version 0 gives one offset, exact, where old brokers gave
// the starts of segments.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// Timestamps that ask for something other than a time.
const (
	latestOffset        = -1
	earliestOffset      = -2
	greatestTimestamp   = -3 // from v7
	earliestLocalOffset = -4 // from v8
	latestTieredOffset  = -5 // from v9
)

func (b *Broker) listOffsets(_ *dispatch.Call, request *kmsg.ListOffsetsRequest) kmsg.Response {
	type topicPartition struct {
		topic     string
		partition int32
	}
	counts := make(map[topicPartition]int)
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			counts[topicPartition{topic.Topic, partition.Partition}]++
		}
	}

	response := kmsg.NewPtrListOffsetsResponse()
	for _, requested := range request.Topics {
		topic := b.store.Topic(requested.Topic)
		results := kmsg.ListOffsetsResponseTopic{Topic: requested.Topic}
		for _, partition := range requested.Partitions {
			result := kmsg.NewListOffsetsResponseTopicPartition()
			result.Partition = partition.Partition
			if counts[topicPartition{requested.Topic, partition.Partition}] > 1 {
				result.ErrorCode = int16(wire.InvalidRequest)
			} else if offset, timestamp, err := findOffset(topic, partition, request.Version, request.IsolationLevel == readCommitted); err != nil {
				result.ErrorCode = int16(codeOf(err))
			} else if offset != unknown {
				result.Offset, result.Timestamp = offset, timestamp
				result.LeaderEpoch = topic.Partition(partition.Partition).EpochAt(offset)
				if partition.MaxNumOffsets > 0 {
					result.OldStyleOffsets = []int64{offset}
				}
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

// findOffset returns an unknown offset when no record matches. With committed, the log ends at its last stable offset.
func findOffset(topic *storage.Topic, query kmsg.ListOffsetsRequestTopicPartition, version int16, committed bool) (offset, timestamp int64, err error) {
	if query.Timestamp < lowestTimestamp(version) {
		return unknown, unknown, wire.UnsupportedVersion
	}
	log, err := findLog(topic, query.Partition, query.CurrentLeaderEpoch)
	if err != nil {
		return unknown, unknown, err
	}
	start, end := log.Offsets()
	if committed {
		end = log.StableOffset()
	}
	switch query.Timestamp {
	case latestOffset:
		return end, unknown, nil
	case earliestOffset, earliestLocalOffset:
		return start, unknown, nil
	case greatestTimestamp:
		offset, timestamp, err = log.MaxTimestamp()
	case latestTieredOffset:
		return unknown, unknown, nil
	default:
		offset, timestamp, err = log.OffsetForTime(query.Timestamp)
	}
	if committed && offset >= end {
		return unknown, unknown, err
	}
	return offset, timestamp, err
}

func lowestTimestamp(version int16) int64 {
	switch {
	case version >= 9:
		return latestTieredOffset
	case version == 8:
		return earliestLocalOffset
	case version == 7:
		return greatestTimestamp
	default:
		return earliestOffset
	}
}
