package wire

import (
	"cmp"
	"errors"
)

const (
	noTimestamp             = -1
	firstZstdProduceVersion = 7

	// A batch is large if it grows beyond ordinaryBytes, or this part of its limit.
	largeBatchDivisor = 8
)

// largeBatch admits one large batch at a time, so that small, highly compressed
// requests cannot take the whole limit once for every worker.
var largeBatch = make(chan struct{}, 1)

// ProduceRules are the limits that a produced batch must meet.
type ProduceRules struct {
	Version       int16 // of the Produce request
	MaxBatchBytes int   // as sent; 0 is no limit
	RequireKeys   bool  // the topic is compacted

	// MaxDecompressedBytes lowers the constant of that name, if it is not 0.
	MaxDecompressedBytes int

	// The earliest and latest time of a record, in Unix milliseconds. If both
	// are 0, any time is accepted.
	MinTimestamp, MaxTimestamp int64
}

// ValidateProduced checks what a Produce request brings for one partition, down
// to each record, and returns it as a batch that any consumer can read. The
// error is an [*Error] with the code that Kafka gives.
//
// Some clients leave the batch's greatest timestamp unset or wrong, which would
// break retention and lookups by time. It is corrected in place.
//
// A batch that decompresses to many megabytes waits for its turn, so do not
// call this on an event loop.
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
	limit := min(cmp.Or(rules.MaxDecompressedBytes, MaxDecompressedBytes), MaxDecompressedBytes)
	maxTimestamp, err := rules.checkRecords(batch, min(ordinaryBytes, limit/largeBatchDivisor))
	if err != nil && errors.Is(err, MessageTooLarge) {
		maxTimestamp, err = rules.checkLargeRecords(batch, limit)
	}
	if err != nil {
		return nil, err
	}
	if maxTimestamp != batch.MaxTimestamp() {
		batch.putInt64(maxTimestampAt, maxTimestamp)
		batch.seal()
	}
	return batch, nil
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
	case batch.IsLogAppendTime():
		return Errorf(InvalidTimestamp, "clients may not set the timestamp type to LogAppendTime")
	}
	return nil
}

func (r ProduceRules) checkLargeRecords(batch Batch, limit int) (maxTimestamp int64, err error) {
	largeBatch <- struct{}{}
	defer func() { <-largeBatch }()
	return r.checkRecords(batch, limit)
}

func (r ProduceRules) checkRecords(batch Batch, limit int) (maxTimestamp int64, fault error) {
	anyTime := r.MinTimestamp == 0 && r.MaxTimestamp == 0
	maxTimestamp = noTimestamp
	var index int64
	err := batch.walk(limit, func(record Record, _ []byte) bool {
		switch timestamp := record.Timestamp; {
		case record.Offset != index:
			fault = Errorf(InvalidRecord, "record %d has the offset delta %d", index, record.Offset)
		case r.RequireKeys && record.Key == nil:
			fault = Errorf(InvalidRecord, "record %d has no key, and the topic is compacted", index)
		case !anyTime && timestamp != noTimestamp && (timestamp < r.MinTimestamp || timestamp > r.MaxTimestamp):
			fault = Errorf(InvalidTimestamp, "record %d has the timestamp %d, outside %d to %d", index, timestamp, r.MinTimestamp, r.MaxTimestamp)
		}
		maxTimestamp = max(maxTimestamp, record.Timestamp)
		index++
		return fault == nil
	})
	if err != nil {
		return 0, err
	}
	return maxTimestamp, fault
}
