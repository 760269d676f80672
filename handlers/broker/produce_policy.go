package broker

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// maxRewrites bounds the compressed batches that are being opened for a topic's
// own codec or record limit. Each may grow to Config.MaxDecompressedBytes,
// and is then copied, so a memory budget that lowers that has room for only one.
func maxRewrites(config *Config) int {
	if config.MaxDecompressedBytes < wire.MaxDecompressedBytes {
		return 1
	}
	return 2
}

// producePolicy is what a topic's configs demand of a produced batch, parsed once
// for each version of the topic.
type producePolicy struct {
	internal       bool
	requireKeys    bool
	maxBatchBytes  int
	maxRecordBytes int
	recompress     bool
	codec          wire.Codec // if recompress
	logAppendTime  bool
	maxPastMillis  int64
	maxAheadMillis int64
	flushRecords   int64
	flushMillis    int64

	flushScheduled atomic.Bool
}

func (b *Broker) policyOf(topic *storage.Topic) *producePolicy {
	if policy, ok := topic.Attachment.Load().(*producePolicy); ok {
		return policy
	}
	values := b.configsOf(topic.Configs)
	policy := &producePolicy{
		internal:       isInternal(topic.Name),
		requireKeys:    topic.Config.Compact,
		maxBatchBytes:  max(1, int(values.Integer("max.message.bytes"))), // to wire, 0 means no limit
		maxRecordBytes: int(values.Integer("max.decompressed.message.bytes")),
		logAppendTime:  values.Text("message.timestamp.type") == "LogAppendTime",
		maxPastMillis:  values.Integer("message.timestamp.before.max.ms"),
		maxAheadMillis: values.Integer("message.timestamp.after.max.ms"),
		flushRecords:   values.Integer("flush.messages"),
		flushMillis:    values.Integer("flush.ms"),
	}
	policy.codec, policy.recompress = storedCodecs[values.Text("compression.type")]
	topic.Attachment.Store(policy)
	return policy
}

var storedCodecs = map[string]wire.Codec{
	"uncompressed": wire.Uncompressed, "gzip": wire.Gzip, "snappy": wire.Snappy, "lz4": wire.LZ4, "zstd": wire.Zstd,
}

func (p *producePolicy) rules(version int16, now int64) wire.ProduceRules {
	rules := wire.ProduceRules{Version: version, MaxBatchBytes: p.maxBatchBytes, RequireKeys: p.requireKeys}
	if !p.logAppendTime {
		rules.MinTimestamp = now - p.maxPastMillis
		rules.MaxTimestamp = now + min(p.maxAheadMillis, math.MaxInt64-now)
	}
	return rules
}

// prepare checks records and returns them as the batch to store. It may change
// them in place.
func (b *Broker) prepare(policy *producePolicy, records []byte, version int16, now int64) (wire.Batch, error) {
	rules := policy.rules(version, now)
	rules.MaxDecompressedBytes = b.config.MaxDecompressedBytes
	batch, err := wire.ValidateProduced(records, rules)
	if err != nil {
		return nil, err
	}
	if batch.IsTransactional() {
		return nil, errTransactions
	}
	if batch.Codec() != wire.Uncompressed && policy.maxRecordBytes < b.config.MaxDecompressedBytes {
		if err := b.checkRecordSizes(batch, policy.maxRecordBytes); err != nil {
			return nil, err
		}
	}
	if policy.recompress && batch.Codec() != policy.codec {
		if batch, err = b.recompress(batch, policy); err != nil {
			return nil, err
		}
	}
	if policy.logAppendTime {
		batch.SetLogAppendTime(now)
	}
	return batch, nil
}

func (b *Broker) checkRecordSizes(batch wire.Batch, limit int) error {
	b.rewrites <- struct{}{}
	defer func() { <-b.rewrites }()
	var empty wire.BatchBuilder
	for record, err := range batch.Records() {
		if err != nil {
			return err
		}
		if size := empty.SizeWith(record.Timestamp, record.Key, record.Value, record.Headers) - empty.Size(); size > limit {
			return wire.Errorf(wire.InvalidRecord, "record %d has %d bytes, and max.decompressed.message.bytes is %d", record.Offset, size, limit)
		}
	}
	return nil
}

func (b *Broker) recompress(batch wire.Batch, policy *producePolicy) (wire.Batch, error) {
	if batch.Codec() != wire.Uncompressed {
		b.rewrites <- struct{}{}
		defer func() { <-b.rewrites }()
	}
	var builder wire.BatchBuilder
	for record, err := range batch.Records() {
		if err != nil {
			return nil, err
		}
		builder.Add(record.Timestamp, record.Key, record.Value, record.Headers)
	}
	rewritten, err := builder.Finish(policy.codec)
	if err != nil {
		return nil, err
	}
	if len(rewritten) > policy.maxBatchBytes {
		return nil, wire.Errorf(wire.MessageTooLarge, "in the topic's codec the batch has %d bytes, and max.message.bytes is %d", len(rewritten), policy.maxBatchBytes)
	}
	rewritten.SetProducer(batch.ProducerID(), batch.ProducerEpoch(), batch.BaseSequence())
	return rewritten, nil
}

// flushesNow reports whether flush.messages or flush.ms wants this append on disk
// before it is answered.
func (p *producePolicy) flushesNow(appended storage.Appended) bool {
	return p.flushMillis == 0 || appended.BaseOffset/p.flushRecords != appended.NextOffset/p.flushRecords
}

// flushLater syncs the topic within flush.ms. One timer serves every append
// until it fires.
func (p *producePolicy) flushLater(topic *storage.Topic) {
	const longestMillis = math.MaxInt64 / int64(time.Millisecond)
	if p.flushMillis > longestMillis || p.flushScheduled.Swap(true) {
		return
	}
	time.AfterFunc(time.Duration(p.flushMillis)*time.Millisecond, func() {
		p.flushScheduled.Store(false)
		for _, log := range topic.Partitions {
			_, end := log.Offsets()
			log.SyncSoon(end)
		}
	})
}
