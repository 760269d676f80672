package wire_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// producedBatch returns a valid batch of two records, at times 1000 and 1005,
// after change has had its way with it.
func producedBatch(change func(*kmsg.RecordBatch)) []byte {
	batch := kmsg.RecordBatch{
		Magic: 2, LastOffsetDelta: 1, NumRecords: 2, FirstTimestamp: 1000, MaxTimestamp: 1005, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		Records: encodeRecordsByKmsg(kmsg.Record{Key: []byte("a")}, kmsg.Record{OffsetDelta: 1, TimestampDelta64: 5}),
	}
	change(&batch)
	return encodeByKmsg(batch)
}

func oneRecord(attributes int16, encoded string) []byte {
	return producedBatch(func(b *kmsg.RecordBatch) {
		b.Attributes, b.NumRecords, b.LastOffsetDelta, b.Records = attributes, 1, 0, []byte(encoded)
	})
}

func TestProducedBatchesGetKafkasErrorCodes(t *testing.T) {
	type batch = kmsg.RecordBatch
	valid := producedBatch(func(*batch) {})
	flipped := slices.Clone(valid)
	flipped[len(flipped)-2] ^= 1
	for name, test := range map[string]struct {
		records []byte
		rules   wire.ProduceRules
		want    wire.ErrorCode
	}{
		"valid":                   {records: valid},
		"any leader epoch":        {records: producedBatch(func(b *batch) { b.PartitionLeaderEpoch = 9 })},
		"at the size limit":       {records: valid, rules: wire.ProduceRules{MaxBatchBytes: len(valid)}},
		"at the time limits":      {records: valid, rules: wire.ProduceRules{MinTimestamp: 1000, MaxTimestamp: 1005}},
		"no time at all":          {records: buildBatch(t, wire.Gzip, -1), rules: wire.ProduceRules{MinTimestamp: 5, MaxTimestamp: 6}},
		"zstd in version 7":       {records: buildBatch(t, wire.Zstd, 1), rules: wire.ProduceRules{Version: 7}},
		"the smallest record":     {records: oneRecord(0, "\x0c\x00\x00\x00\x01\x01\x00")},
		"zstd in version 6":       {records: buildBatch(t, wire.Zstd, 1), rules: wire.ProduceRules{Version: 6}, want: wire.UnsupportedCompressionType},
		"over the size limit":     {records: valid, rules: wire.ProduceRules{MaxBatchBytes: len(valid) - 1}, want: wire.MessageTooLarge},
		"too early":               {records: valid, rules: wire.ProduceRules{MinTimestamp: 1001, MaxTimestamp: 2000}, want: wire.InvalidTimestamp},
		"too late":                {records: valid, rules: wire.ProduceRules{MaxTimestamp: 1004}, want: wire.InvalidTimestamp},
		"log append time":         {records: producedBatch(func(b *batch) { b.Attributes = 0x08 }), want: wire.InvalidTimestamp},
		"a flipped bit":           {records: flipped, want: wire.CorruptMessage},
		"zeros":                   {records: make([]byte, 100), want: wire.CorruptMessage},
		"format 3":                {records: producedBatch(func(b *batch) { b.Magic = 3 }), want: wire.CorruptMessage},
		"format 1":                {records: producedBatch(func(b *batch) { b.Magic = 1 }), want: wire.InvalidRecord},
		"null":                    {want: wire.InvalidRecord},
		"cut short":               {records: valid[:len(valid)-1], want: wire.InvalidRecord},
		"two batches":             {records: slices.Concat(valid, valid), want: wire.InvalidRecord},
		"no key, compacted":       {records: valid, rules: wire.ProduceRules{RequireKeys: true}, want: wire.InvalidRecord},
		"base offset 1":           {records: producedBatch(func(b *batch) { b.FirstOffset = 1 }), want: wire.InvalidRecord},
		"no records":              {records: producedBatch(func(b *batch) { b.NumRecords, b.LastOffsetDelta, b.Records = 0, -1, nil }), want: wire.InvalidRecord},
		"wrong last offset":       {records: producedBatch(func(b *batch) { b.LastOffsetDelta = 2 }), want: wire.InvalidRecord},
		"fewer than declared":     {records: producedBatch(func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1<<30, 1<<30-1 }), want: wire.InvalidRecord},
		"more than declared":      {records: producedBatch(func(b *batch) { b.NumRecords, b.LastOffsetDelta = 1, 0 }), want: wire.InvalidRecord},
		"a control batch":         {records: producedBatch(func(b *batch) { b.Attributes = 0x20 }), want: wire.InvalidRecord},
		"negative sequence":       {records: producedBatch(func(b *batch) { b.ProducerID = 4 }), want: wire.InvalidRecord},
		"codec 5":                 {records: producedBatch(func(b *batch) { b.Attributes = 5 }), want: wire.InvalidRecord},
		"not gzip":                {records: producedBatch(func(b *batch) { b.Attributes = 1 }), want: wire.InvalidRecord},
		"wrong offset delta":      {records: oneRecord(0, "\x0c\x00\x00\x02\x01\x01\x00"), want: wire.InvalidRecord},
		"slack in a record":       {records: oneRecord(0, "\x0e\x00\x00\x00\x01\x01\x00\x00"), want: wire.InvalidRecord},
		"a value past its record": {records: oneRecord(0, "\x0c\x00\x00\x00\x01\x7e\x00"), want: wire.InvalidRecord},
		"a null header key":       {records: oneRecord(0, "\x10\x00\x00\x00\x01\x01\x02\x01\x01"), want: wire.InvalidRecord},
		"a billion headers":       {records: oneRecord(0, "\x14\x00\x00\x00\x01\x01\x80\x80\x80\x80\x08"), want: wire.InvalidRecord},
		"a six-byte varint":       {records: oneRecord(0, "\x16\x00\x00\x80\x80\x80\x80\x80\x00\x01\x01\x00"), want: wire.InvalidRecord},
	} {
		if _, err := wire.ValidateProduced(test.records, test.rules); wire.CodeOf(err) != test.want {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

// sarama before 1.45.1 leaves the greatest timestamp at -1, and kafka-go's Conn
// sends the last record's.
func TestWrongMaxTimestampIsCorrected(t *testing.T) {
	for _, codec := range allCodecs {
		for _, sent := range []int64{-1, 20, 999} {
			want := buildBatch(t, codec, 10, 30, 20)
			var wrong kmsg.RecordBatch
			if err := wrong.ReadFrom(want); err != nil {
				t.Fatal(err)
			}
			wrong.MaxTimestamp = sent
			got, err := wire.ValidateProduced(encodeByKmsg(wrong), wire.ProduceRules{Version: 7})
			if err != nil || !bytes.Equal(got, want) || got.MaxTimestamp() != 30 {
				t.Errorf("%v with %d: got %x, want %x; %v", codec, sent, got, want, err)
			}
		}
	}
}

// The checksum is made right, or the fuzzer would never get past it.
func FuzzValidateProduced(f *testing.F) {
	for _, codec := range allCodecs {
		f.Add(int16(codec), uint8(3), []byte(buildBatch(f, codec, 10, 30, 20)[wire.BatchHeaderSize:]))
	}
	f.Fuzz(func(t *testing.T, attributes int16, count uint8, records []byte) {
		_, _, _ = wire.NextBatch(records) // none of these may panic on any bytes
		_, _ = wire.ValidateProduced(records, wire.ProduceRules{})

		batch, err := wire.ValidateProduced(producedBatch(func(b *kmsg.RecordBatch) {
			b.Attributes, b.NumRecords, b.LastOffsetDelta, b.Records = attributes, int32(count), int32(count)-1, records
		}), wire.ProduceRules{Version: 7})
		if _, coded := errors.AsType[*wire.Error](err); coded {
			return
		}
		if err != nil || batch.Verify() != nil || len(readRecords(t, batch)) != int(count) {
			t.Fatalf("accepted %x, error %v", batch, err)
		}
	})
}

func BenchmarkValidateProduced(b *testing.B) {
	for _, codec := range allCodecs {
		batch := buildBatch(b, codec, make([]int64, 1000)...)
		b.Run(codec.String(), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := wire.ValidateProduced(batch, wire.ProduceRules{Version: 7}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
