package broker

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// errLargeBatch means that a batch decompresses to more than ordinaryBytes, and must wait for its turn.
var errLargeBatch = errors.New("a large batch")

// ordinaryBytes is what every worker may decompress at once. Only one request at a time may go beyond it, so that small
// and highly compressed requests cannot take the whole limit once for each worker.
func ordinaryBytes(limit int) int {
	const defaultBatchBytes, mostBytes, share = 1<<20 + 64<<10, 8 << 20, 16
	return min(max(limit/share, defaultBatchBytes), mostBytes, limit)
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
	rules := wire.ProduceRules{
		Version: version, MaxBatchBytes: p.maxBatchBytes, MaxRecordBytes: p.maxRecordBytes,
		RequireKeys: p.requireKeys, Recompress: p.recompress, Codec: p.codec,
	}
	if !p.logAppendTime {
		rules.MinTimestamp = now - p.maxPastMillis
		rules.MaxTimestamp = now + min(p.maxAheadMillis, math.MaxInt64-now)
	}
	return rules
}

// prepare checks the current partition's records and returns them as the batch to store. It may change them in place.
func (b *Broker) prepare(p *production, policy *producePolicy) (wire.Batch, error) {
	rules := policy.rules(p.version, p.now)
	rules.MaxRecordErrors = maxRecordErrors - p.recordErrors
	rules.MaxDecompressedBytes = b.config.MaxDecompressedBytes
	if !p.mayGrow {
		rules.MaxDecompressedBytes = ordinaryBytes(b.config.MaxDecompressedBytes)
	}
	batch, err := wire.ValidateProduced(p.partition.Records, rules)
	grewTooLarge := err != nil && errors.Is(err, wire.ErrDecompressedTooLarge)
	switch {
	case grewTooLarge && rules.MaxDecompressedBytes < b.config.MaxDecompressedBytes:
		return nil, errLargeBatch
	case grewTooLarge && rules.MaxDecompressedBytes < wire.MaxDecompressedBytes:
		return nil, wire.Errorf(wire.MessageTooLarge, "%s; raise memory.limit", messageOf(err))
	case err != nil:
		return nil, err
	}
	if policy.logAppendTime {
		batch.SetLogAppendTime(p.now)
	}
	return batch, nil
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
	if p.flushMillis > longestMillis {
		return
	}
	scheduled := p.flushScheduled.Swap(true)
	if scheduled {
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
