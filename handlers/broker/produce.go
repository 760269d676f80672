package broker

// Produce, v3-12. Versions 0-2 are listed, since librdkafka compresses only if they
// are, but close the connection, as in Kafka 4.
//
// acks=1 is answered once the batch is written to the operating system, and
// acks=all once it is synced. A request that waits for a sync lets the next one
// start, so that a producer's pipelined requests share it.

import (
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	acksNone   = 0
	acksLeader = 1
	acksAll    = -1

	// firstTopicIDVersion is where Produce and Fetch swap names for ids.
	firstTopicIDVersion = 13
	// maxProduceMessages bounds the explanations in one response, each of which
	// is many times the size of its cause. Further failures carry only a code.
	maxProduceMessages = 16
)

// production is one Produce request on its way through the handler. It lives on
// the worker's stack.
type production struct {
	version int16
	acks    int16
	now     int64 // Unix milliseconds

	partitions int           // handled so far
	failures   int           // among them
	bytes      int           // appended
	failure    error         // the first
	pending    *pendingReply // nil until a partition needs a sync
}

func (b *Broker) produce(call *dispatch.Call) {
	request, err := wire.ReadProduceRequest(call.Body, call.Header.Version)
	if err != nil {
		call.Malformed(err)
		return
	}
	p := production{version: call.Header.Version, acks: request.Acks, now: time.Now().UnixMilli()}
	response := wire.BeginProduceResponse(call.Begin(), p.version, request.Topics)
	for range request.Topics {
		named := request.NextTopic()
		response.Topic(named)
		topic, topicErr := b.topicOf(named, p.version)
		for range named.Partitions {
			partition := request.NextPartition()
			result := wire.ProduceResult{Index: partition.Index, BaseOffset: unknown, LogAppendTime: unknown, LogStartOffset: unknown}
			if err := b.producePartition(&p, topic, topicErr, partition, &result); err != nil {
				p.fail(err, named, &result)
			}
			response.Partition(result)
			p.partitions++
		}
	}
	b.producedBytes.Add(uint64(p.bytes))

	switch {
	case p.acks == acksNone && p.failure != nil:
		call.Close(p.failure) // the only way to make the producer refresh its metadata
	case p.acks == acksNone:
		call.NoReply()
	case p.pending != nil:
		call.AllowNext()
		p.pending.replyWhenSynced(call.Request, p.version, response.End())
	default:
		call.Reply(response.End())
	}
}

// topicOf finds the topic that a Produce or Fetch names, without allocating.
func (b *Broker) topicOf(named wire.TopicHeader, version int16) (*storage.Topic, error) {
	if version >= firstTopicIDVersion {
		if topic := b.store.TopicByID(named.ID); topic != nil {
			return topic, nil
		}
		return nil, wire.UnknownTopicID
	}
	if topic := b.store.TopicByBytes(named.Name); topic != nil {
		return topic, nil
	}
	return nil, errUnknownTopic
}

func (b *Broker) producePartition(p *production, topic *storage.Topic, topicErr error, partition wire.ProducePartition, result *wire.ProduceResult) error {
	if topicErr != nil {
		return topicErr
	}
	log, policy := topic.Partition(partition.Index), b.policyOf(topic)
	switch {
	case log == nil:
		return errUnknownTopic
	case p.acks != acksNone && p.acks != acksLeader && p.acks != acksAll:
		return wire.InvalidRequiredAcks
	case policy.internal:
		return refuseInternal(topic.Name)
	}

	batch, err := b.prepare(policy, partition.Records, p.version, p.now)
	if err != nil {
		return withLogStart(err, log, result)
	}
	appended, err := log.Append(batch)
	if err != nil {
		return withLogStart(err, log, result)
	}
	result.BaseOffset, result.LogStartOffset = appended.BaseOffset, appended.StartOffset
	if policy.logAppendTime {
		result.LogAppendTime = appended.MaxTimestamp
	}
	if !appended.Duplicate {
		p.bytes += len(batch)
	}

	// A duplicate waits too: its original may still be on its way to the disk.
	switch {
	case b.config.Fsync == FsyncNever:
	case p.acks != acksAll && !policy.flushesNow(appended):
		policy.flushLater(topic)
	case p.acks == acksNone:
		log.SyncSoon(appended.NextOffset)
	default:
		if p.pending == nil {
			p.pending = newPendingReply()
		}
		p.pending.await(log, appended.NextOffset, p.partitions)
	}
	return nil
}

// withLogStart reports the start of the log beside the failures for which Kafka
// does. An idempotent producer uses it to tell retention from loss.
func withLogStart(err error, log *storage.Log, result *wire.ProduceResult) error {
	switch codeOf(err) {
	case wire.InvalidRecord, wire.InvalidTimestamp, wire.OutOfOrderSequenceNumber, wire.InvalidProducerEpoch:
		result.LogStartOffset, _ = log.Offsets()
	default:
	}
	return err
}

func (p *production) fail(err error, topic wire.TopicHeader, result *wire.ProduceResult) {
	result.Error = codeOf(err)
	if p.failures++; p.failures <= maxProduceMessages {
		result.Message = messageOf(err)
	}
	if p.failure == nil && p.acks == acksNone {
		p.failure = fmt.Errorf("a Produce with acks=0 to partition %d of %.249q failed: %w", result.Index, topic.Name, err)
	}
}
