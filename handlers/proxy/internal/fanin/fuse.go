package fanin

import "github.com/headgate-kafka/headgate/wire"

const (
	// maxPartBytes is the largest batch that is fused, decompressed. What a broker spends on a batch
	// beyond its bytes is then small, and so is what fusing could save.
	maxPartBytes = 16 << 10
	// A compressed batch is fused only if it is small, since the loop decompresses it and compresses the result.
	maxCompressedPartBytes = 4 << 10
	maxCompressionRatio    = 16

	// maxFusedBytes is well below the default of max.message.bytes. A lower limit is learned from a refusal.
	maxFusedBytes           = 256 << 10
	maxFusedCompressedBytes = 32 << 10
	// maxRecordGrowth is what a record can gain in another batch: longer deltas of its time and offset, and a longer length.
	maxRecordGrowth = 13
)

// fusing says whether a batch may be fused with others.
type fusing uint8

const (
	unexamined fusing = iota // as far as its header tells. Its records are checked only once it has company
	fusable
	whole // it goes as it came
)

func (s *Sender) fusingOf(batch wire.Batch) fusing {
	limit := maxPartBytes
	if batch.Codec() != wire.Uncompressed {
		limit = maxCompressedPartBytes
	}
	if batch.ProducerID() != -1 || len(batch) > limit || batch.Codec() > wire.Zstd || s.distrusted {
		return whole
	}
	return unexamined
}

// examine checks each record as a broker would, and decides.
func (p *part) examine() {
	if p.fusing != unexamined {
		return
	}
	plain, err := wire.ValidateProduced(p.batch, wire.ProduceRules{
		Version: p.request.version, Recompress: true, Codec: wire.Uncompressed,
		MaxDecompressedBytes: min(maxCompressionRatio*len(p.batch), maxPartBytes),
	})
	if err != nil {
		p.fusing = whole
		return
	}
	p.fusing, p.plain = fusable, plain
	if p.batch.Codec() != wire.Uncompressed {
		p.request.bytes += len(plain)
		p.request.charge(len(plain))
	}
}

// fusedBytes is the most that the part adds to a fused batch.
func (p *part) fusedBytes() int {
	return len(p.plain) - wire.BatchHeaderSize + maxRecordGrowth*int(p.plain.Count())
}

// entry is the one batch that a merged request has for a partition. It is fused if it has several parts.
type entry struct {
	first, last *part
	rank        int // of its merged request
	laterBytes  int // of the parts after the first
}

func (e *entry) isFused() bool { return e.first != e.last }

func (e *entry) fusedBytes() int { return wire.BatchHeaderSize + e.first.fusedBytes() + e.laterBytes }

// admits reports whether a part of the same partition and codec can be fused into the entry.
func (e *entry) admits(p *part, limit int) bool {
	e.first.examine()
	p.examine()
	if p.batch.Codec() != wire.Uncompressed {
		limit = min(limit, maxFusedCompressedBytes)
	}
	return e.first.fusing == fusable && p.fusing == fusable && e.fusedBytes()+p.fusedBytes() <= limit
}

func (e *entry) add(p *part) {
	e.last.next, e.last = p, p
	e.laterBytes += p.fusedBytes()
}

// fuse builds one batch of all parts in buffer. Each record keeps its key, value, headers and time.
func (e *entry) fuse(buffer []byte) wire.Batch {
	var builder wire.BatchBuilder
	builder.Reset(buffer)
	for p := e.first; p != nil; p = p.next {
		for record := range p.plain.Records() { // They have been checked.
			builder.Add(record.Timestamp, record.Key, record.Value, record.Headers)
		}
	}
	// If compressing fails, the broker refuses the missing batch, and the parts are sent as they came.
	batch, _ := builder.Finish(e.first.batch.Codec())
	return batch
}

// refusesContent reports whether a code means that nothing was written, because of what the batch holds.
func refusesContent(code wire.ErrorCode) bool {
	switch code {
	case wire.InvalidRecord, wire.CorruptMessage, wire.InvalidTimestamp, wire.UnsupportedCompressionType, wire.UnsupportedForMessageFormat:
		return true
	}
	return refusesSize(code)
}

func refusesSize(code wire.ErrorCode) bool {
	return code == wire.MessageTooLarge || code == wire.RecordListTooLarge
}
