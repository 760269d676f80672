package wire

import (
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	noTimestamp             = -1
	firstZstdProduceVersion = 7
)

// ProduceRules are the limits that a produced batch must meet.
type ProduceRules struct {
	Version        int16 // of the Produce request
	MaxBatchBytes  int   // as sent, and as stored; 0 is no limit
	MaxRecordBytes int   // of each record in a compressed batch; 0 is no limit
	RequireKeys    bool  // the topic is compacted

	// MaxDecompressedBytes lowers the constant of that name, if it is not 0.
	MaxDecompressedBytes int

	// The earliest and latest time of a record, in Unix milliseconds. If both
	// are 0, any time is accepted.
	MinTimestamp, MaxTimestamp int64

	// With Recompress, the batch is returned in Codec, whichever it came in.
	Recompress bool
	Codec      Codec

	// MaxRecordErrors is how many records a [RecordsError] may name.
	MaxRecordErrors int
}

// ValidateProduced checks what a Produce request brings for one partition, down to each record, and returns it as a
// batch that any consumer can read. The error is or wraps an [*Error] with the code that Kafka gives. With
// [ProduceRules.MaxRecordErrors], the faults of single records give a [*RecordsError].
//
// Some clients leave the batch's greatest timestamp unset or wrong, which would break retention and lookups by time.
// It is corrected in place. A compressed batch is returned as a new copy if its records are not numbered from 0, or if
// its data is in a form that Kafka accepts and some clients cannot read.
//
// Decompressing takes time and memory, so do not call this on an event loop.
func ValidateProduced(records []byte, rules ProduceRules) (Batch, error) {
	batch := Batch(records)
	if err := rules.checkFraming(batch); err != nil {
		return nil, err
	}
	if err := batch.Verify(); err != nil {
		return nil, err
	}
	if err := checkProducedHeader(batch); err != nil {
		return nil, err
	}
	if batch.Codec() == Uncompressed {
		return rules.admit(batch, batch[BatchHeaderSize:], true)
	}
	buffer := borrowScratch()
	defer buffer.release()
	limit := min(cmp.Or(rules.MaxDecompressedBytes, MaxDecompressedBytes), MaxDecompressedBytes)
	portable, err := buffer.decompressProduced(batch.Codec(), batch[BatchHeaderSize:], limit)
	if err != nil {
		return nil, err
	}
	return rules.admit(batch, buffer.bytes, portable)
}

// The order of the checks is Kafka's: it decides the code for a batch with
// several faults.
func (r ProduceRules) checkFraming(batch Batch) error {
	const smallestOfAnyFormat = 26
	switch {
	case len(batch) >= leaderEpochAt && batch.Size() < smallestOfAnyFormat:
		return Errorf(CorruptMessage, "a batch of %d bytes is smaller than its header", batch.Size())
	case len(batch) <= magicAt || batch.Size() > len(batch):
		return Errorf(InvalidRecord, "a partition needs one whole record batch")
	case batch.Magic() < 0 || batch.Magic() > batchMagic:
		return Errorf(CorruptMessage, "record format %d does not exist", batch.Magic())
	case batch.Magic() != batchMagic:
		return Errorf(InvalidRecord, "record format %d is not supported, only format %d", batch.Magic(), batchMagic)
	case batch.Size() < BatchHeaderSize:
		return Errorf(CorruptMessage, "a batch of %d bytes is smaller than its header", batch.Size())
	case batch.Codec() == Zstd && r.Version < firstZstdProduceVersion:
		return Errorf(UnsupportedCompressionType, "zstd needs Produce version %d or later", firstZstdProduceVersion)
	case batch.Size() < len(batch):
		return Errorf(InvalidRecord, "a partition takes exactly one record batch, but %d bytes follow it", len(batch)-batch.Size())
	case batch.BaseOffset() != 0:
		return Errorf(InvalidRecord, "the batch's base offset is %d, and must be 0", batch.BaseOffset())
	case r.MaxBatchBytes > 0 && len(batch) > r.MaxBatchBytes:
		return Errorf(MessageTooLarge, "the batch has %d bytes, and max.message.bytes is %d", len(batch), r.MaxBatchBytes)
	}
	return nil
}

func checkProducedHeader(batch Batch) error {
	switch {
	case batch.Count() <= 0:
		return Errorf(InvalidRecord, "the batch declares %d records", batch.Count())
	case batch.Count()-1 != batch.LastOffsetDelta():
		return Errorf(InvalidRecord, "the batch declares %d records, but a last offset delta of %d", batch.Count(), batch.LastOffsetDelta())
	case batch.IsControl():
		return Errorf(InvalidRecord, "clients may not write control batches")
	case batch.ProducerID() >= 0 && batch.BaseSequence() < 0:
		return Errorf(InvalidRecord, "producer %d sent the negative sequence number %d", batch.ProducerID(), batch.BaseSequence())
	}
	return nil
}

// admit checks the batch's decompressed records, and returns the batch to store.
func (r ProduceRules) admit(batch Batch, plain []byte, portable bool) (Batch, error) {
	maxTimestamp, numbered, err := r.checkRecords(batch, plain)
	if err != nil {
		return nil, err
	}
	codec := batch.Codec()
	if r.Recompress {
		codec = r.Codec
	}
	switch {
	case !numbered && codec == Uncompressed && batch.Codec() == Uncompressed:
		// Kafka would store them as they are, and consumers would see offsets repeat or go back.
		return nil, Errorf(InvalidRecord, "the offset deltas of an uncompressed batch must count up from 0")
	case !numbered || !portable || codec != batch.Codec():
		return r.rewrite(batch, plain, codec, maxTimestamp, numbered)
	case maxTimestamp != batch.MaxTimestamp() || batch.IsLogAppendTime():
		batch.setAttributes(batch.attributes() &^ logAppendTimeBit)
		batch.putInt64(maxTimestampAt, maxTimestamp)
		batch.seal()
	}
	return batch, nil
}

// checkRecords also reports whether the offset deltas count up from 0.
func (r ProduceRules) checkRecords(batch Batch, plain []byte) (maxTimestamp int64, numbered bool, err error) {
	maxTimestamp, numbered = noTimestamp, true
	anyTime := r.MinTimestamp == 0 && r.MaxTimestamp == 0
	limited, logAppendTime := r.MaxRecordBytes > 0 && batch.Codec() != Uncompressed, batch.IsLogAppendTime()
	faults := recordFaults{maxNamed: r.MaxRecordErrors}
	var (
		index     int32
		oversized error
	)
	err = batch.walkPlain(plain, func(record Record, encoded []byte) bool {
		switch timestamp := record.Timestamp; {
		case limited && declaredSize(encoded) > r.MaxRecordBytes:
			oversized = Errorf(InvalidRecord, "record %d has %d bytes, and max.decompressed.message.bytes is %d", index, declaredSize(encoded), r.MaxRecordBytes)
		case r.RequireKeys && record.Key == nil:
			faults.add(index, InvalidRecord, "it has no key, and the topic is compacted")
		case !anyTime && timestamp != noTimestamp && timestamp < r.MinTimestamp:
			faults.add(index, InvalidTimestamp, "its timestamp is older than message.timestamp.before.max.ms allows")
		case !anyTime && timestamp != noTimestamp && timestamp > r.MaxTimestamp:
			faults.add(index, InvalidTimestamp, "its timestamp is later than message.timestamp.after.max.ms allows")
		case logAppendTime && (anyTime || timestamp == noTimestamp): // Otherwise Kafka only checks the range.
			faults.add(index, InvalidTimestamp, "its timestamp type is LogAppendTime, which clients may not set")
		}
		maxTimestamp = max(maxTimestamp, record.Timestamp)
		numbered = numbered && record.Offset == int64(index)
		index++
		return oversized == nil
	})
	return maxTimestamp, numbered, cmp.Or(err, oversized, faults.err())
}

// declaredSize returns a well-formed record's size without its length.
func declaredSize(encoded []byte) int {
	size, _ := readVarint(encoded, 0, shortVarint)
	return int(size)
}

// rewrite returns a copy of a batch whose records have been checked.
func (r ProduceRules) rewrite(batch Batch, plain []byte, codec Codec, maxTimestamp int64, numbered bool) (Batch, error) {
	header := slices.Clone(batch[:BatchHeaderSize])
	if !numbered || batch.IsLogAppendTime() {
		plain = renumber(plain, batch.IsLogAppendTime())
	}
	if batch.IsLogAppendTime() {
		header.putInt64(baseTimestampAt, maxTimestamp)
	}
	rewritten, err := appendCompressed(header, plain, codec)
	if err != nil {
		return nil, err
	}
	if r.MaxBatchBytes > 0 && len(rewritten) > r.MaxBatchBytes {
		return nil, Errorf(MessageTooLarge, "as it would be stored, the batch has %d bytes, and max.message.bytes is %d", len(rewritten), r.MaxBatchBytes)
	}
	stored := Batch(rewritten)
	stored.setAttributes(batch.attributes()&^(codecBits|logAppendTimeBit) | uint16(codec))
	stored.putInt64(maxTimestampAt, maxTimestamp)
	stored.seal()
	return stored, nil
}

// renumber copies well-formed records, with offset deltas that count up from 0. With sameTime, all get the batch's base timestamp.
func renumber(records []byte, sameTime bool) []byte {
	renumbered := make([]byte, 0, len(records))
	var buffer [1 + longVarint + shortVarint]byte
	for index := int64(0); len(records) > 0; index++ {
		length, start := readVarint(records, 0, shortVarint)
		record := records[start : start+int(length)]
		timeDelta, deltaAt := readVarint(record, 1, longVarint) // past the attributes
		_, keyAt := readVarint(record, deltaAt, shortVarint)
		if sameTime {
			timeDelta = 0
		}
		head := binary.AppendVarint(binary.AppendVarint(append(buffer[:0], record[0]), timeDelta), index)
		renumbered = binary.AppendVarint(renumbered, int64(len(head)+len(record)-keyAt))
		renumbered = append(append(renumbered, head...), record[keyAt:]...)
		records = records[start+len(record):]
	}
	return renumbered
}
