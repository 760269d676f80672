package broker

// Produce, v3-13. Versions 0-2 are listed, since librdkafka compresses only if they
// are, but close the connection, as in Kafka 4.
//
// acks=1 is answered once the batch is written to the operating system, and
// acks=all once it is synced. A request that waits for a sync lets the next one
// start, so that a producer's pipelined requests share it.

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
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
	// maxRecordErrors bounds the records that one response names as faulty, at some 70 bytes each. A batch that has
	// more than are left names none.
	maxRecordErrors = 32_768
)

// production is one Produce request on its way through the handler. It lives on the worker's stack, unless the request
// has to wait.
type production struct {
	version  int16
	now      int64               // Unix milliseconds
	request  wire.ProduceRequest // borrows the frame; its Topics counts those that are left
	response wire.ProduceResponse
	mayGrow  bool // it is the request's turn to decompress large batches

	named     wire.TopicHeader // the current topic; its Partitions counts those that are left
	topic     *storage.Topic
	topicErr  error
	partition wire.ProducePartition // the current one
	log       *storage.Log          // its own, once that is found
	policy    *producePolicy
	batch     wire.Batch // its records, once they are checked

	partitions   int           // handled so far
	failures     int           // among them
	recordErrors int           // named in the response
	bytes        int           // appended
	failure      error         // the first
	pending      *pendingReply // nil until a partition needs a sync
}

func (b *Broker) produce(call *dispatch.Call) {
	request, err := wire.ReadProduceRequest(call.Body, call.Header.Version)
	if err != nil {
		call.Malformed(err)
		return
	}
	p := production{version: call.Header.Version, now: time.Now().UnixMilli(), request: request}
	p.response = wire.BeginProduceResponse(call.Begin(), p.version, request.Topics)
	b.produceRest(call, &p)
}

// produceRest handles the partitions after the current one, and ends the request.
func (b *Broker) produceRest(call *dispatch.Call, p *production) {
	for p.named.Partitions > 0 || p.request.Topics > 0 {
		if p.named.Partitions == 0 {
			p.request.Topics--
			p.named = p.request.NextTopic()
			p.response.Topic(p.named)
			p.topic, p.topicErr = b.topicOf(p.named, p.version)
			continue
		}
		p.named.Partitions--
		p.partition = p.request.NextPartition()
		if answered := b.answerPartition(call, p); !answered {
			return
		}
	}
	b.producedBytes.Add(uint64(p.bytes))
	p.reply(call)
}

// produceInTurn goes on from a large batch once no other request is decompressing one. Meanwhile the request is
// parked, and holds no worker.
func (b *Broker) produceInTurn(call *dispatch.Call, p production) {
	call.Acquire(b.largeBatches, 1, func(call *dispatch.Call) {
		p.mayGrow, p.now = true, time.Now().UnixMilli()
		if answered := b.answerPartition(call, &p); answered {
			b.produceRest(call, &p)
		}
	})
}

// answerPartition appends the current partition's batch and its result, or leaves the rest of the request for later.
func (b *Broker) answerPartition(call *dispatch.Call, p *production) (answered bool) {
	result := p.blankResult()
	switch err := b.checkPartition(p, &result); {
	case err == nil && p.mayShare(call):
		b.produceWithOthers(call, p)
		return false
	case err == nil:
		err = b.appendPartition(p, &result)
		p.answer(err, result)
	case errors.Is(err, errLargeBatch):
		b.produceInTurn(call, *p)
		return false
	default:
		p.answer(err, result)
	}
	return true
}

func (p *production) blankResult() wire.ProduceResult {
	return wire.ProduceResult{Index: p.partition.Index, BaseOffset: unknown, LogAppendTime: unknown, LogStartOffset: unknown}
}

func (p *production) answer(err error, result wire.ProduceResult) {
	if err == nil {
		p.response.Partition(result)
	} else {
		p.refuse(err, result)
	}
	p.partitions++
}

func (p *production) reply(call *dispatch.Call) {
	switch {
	case p.request.Acks == acksNone && p.failure != nil:
		call.Close(p.failure) // the only way to make the producer refresh its metadata
	case p.request.Acks == acksNone:
		call.NoReply()
	case p.pending != nil:
		call.AllowNext()
		p.pending.replyWhenSynced(call.Later(), p.version, p.response.End())
	case p.failures == 0:
		call.Later().SendSuccess(p.response.End())
	default:
		call.Reply(p.response.End())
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

// checkPartition finds the current partition's log, policy and batch.
func (b *Broker) checkPartition(p *production, result *wire.ProduceResult) (err error) {
	if p.topicErr != nil {
		return p.topicErr
	}
	p.log, p.policy = p.topic.Partition(p.partition.Index), b.policyOf(p.topic)
	switch acks := p.request.Acks; {
	case p.log == nil:
		return errUnknownTopic
	case acks != acksNone && acks != acksLeader && acks != acksAll:
		return wire.InvalidRequiredAcks
	case p.policy.internal:
		return refuseInternal(p.topic.Name)
	}
	if p.batch, err = b.prepare(p, p.policy); err != nil {
		return withLogStart(err, p.log, result)
	}
	return nil
}

func (b *Broker) appendPartition(p *production, result *wire.ProduceResult) error {
	if !p.batch.IsTransactional() {
		appended, err := p.log.Append(p.batch)
		return b.afterAppend(p, appended, err, result)
	}
	appended, err := b.appendTransactional(p, p.batch)
	if _, refused := errors.AsType[*wire.Error](err); refused {
		return err // not by the log, so without its start
	}
	return b.afterAppend(p, appended, err, result)
}

// afterAppend puts the outcome of an append into the result, and asks for the sync that is due.
func (b *Broker) afterAppend(p *production, appended storage.Appended, err error, result *wire.ProduceResult) error {
	log, policy, batch, acks := p.log, p.policy, p.batch, p.request.Acks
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

	// A duplicate waits too: its original may still be on its way to the disk. So does a transactional batch,
	// whatever its acks: the transaction outlives a restart, and must not then commit without it.
	switch {
	case b.config.Fsync == FsyncNever:
	case acks != acksAll && !batch.IsTransactional() && !policy.flushesNow(appended):
		policy.flushLater(p.topic)
	case acks == acksNone:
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

// topicLabel names the current topic for the log.
func (p *production) topicLabel() string {
	switch {
	case p.topic != nil:
		return strconv.Quote(p.topic.Name)
	case p.version >= firstTopicIDVersion:
		return "the topic with id " + topicnames.FormatID(p.named.ID)
	}
	return fmt.Sprintf("%.*q", topicnames.MaxBytes, p.named.Name)
}

func (p *production) refuse(err error, result wire.ProduceResult) {
	result.Error = codeOf(err)
	p.failures++
	if p.failures <= maxProduceMessages {
		result.Message = messageOf(err)
	}
	if p.failure == nil && p.request.Acks == acksNone {
		p.failure = fmt.Errorf("a Produce with acks=0 to partition %d of %s failed: %w", result.Index, p.topicLabel(), err)
	}
	var records []wire.RecordError
	if faulty, ok := errors.AsType[*wire.RecordsError](err); ok {
		records = faulty.Records
	}
	p.recordErrors += len(records)
	p.response.RefusedPartition(result, records)
}
