package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/headgate-kafka/headgate/wire"
)

var allCodecs = []wire.Codec{wire.Uncompressed, wire.Gzip, wire.Snappy, wire.LZ4, wire.Zstd}

// buildBatch returns a batch with one record for each timestamp.
func buildBatch(t testing.TB, codec wire.Codec, timestamps ...int64) wire.Batch {
	t.Helper()
	var builder wire.BatchBuilder
	for _, timestamp := range timestamps {
		builder.Add(timestamp, []byte("key"), []byte("value"), wire.Headers{})
	}
	batch, err := builder.Finish(codec)
	if err != nil {
		t.Fatal(err)
	}
	return batch
}

// encodeByKmsg makes a batch with a right length and checksum, and no code of ours.
func encodeByKmsg(batch kmsg.RecordBatch) []byte {
	batch.Length = int32(49 + len(batch.Records))
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

func encodeRecordsByKmsg(records ...kmsg.Record) (encoded []byte) {
	for _, record := range records {
		record.Length = int32(len(record.AppendTo(nil)) - 1) // the zero length took one byte
		encoded = record.AppendTo(encoded)
	}
	return encoded
}

// plainRecord owns its bytes, so that it outlives the loop.
type plainRecord struct {
	Offset, Timestamp int64
	Key, Value        []byte
	Headers           []kmsg.Header
}

func readRecords(t failer, batch wire.Batch) (records []plainRecord) {
	for record, err := range batch.Records() {
		if err != nil {
			t.Fatalf("read the records: %v", err)
		}
		plain := plainRecord{Offset: record.Offset, Timestamp: record.Timestamp, Key: bytes.Clone(record.Key), Value: bytes.Clone(record.Value)}
		for key, value := range record.Headers.All() {
			plain.Headers = append(plain.Headers, kmsg.Header{Key: string(key), Value: bytes.Clone(value)})
		}
		records = append(records, plain)
	}
	return records
}

func drawBatch(t *rapid.T, codec wire.Codec) (wire.Batch, []plainRecord) {
	var builder wire.BatchBuilder
	builder.Reset(bytes.Repeat([]byte{0xff}, rapid.IntRange(0, 200).Draw(t, "dirty buffer")))
	records := make([]plainRecord, rapid.IntRange(1, 70).Draw(t, "records"))
	for index := range records {
		record := plainRecord{Offset: int64(index), Timestamp: rapid.Int64Range(-1, 1<<50).Draw(t, "time"), Key: drawBytes(t, "key"), Value: drawBytes(t, "value")}
		var headers wire.Headers
		for range few(t, "headers") {
			header := kmsg.Header{Key: string(drawBytes(t, "header key")), Value: drawBytes(t, "header value")}
			headers.Add(header.Key, header.Value)
			record.Headers = append(record.Headers, header)
		}
		predicted := builder.SizeWith(record.Timestamp, record.Key, record.Value, headers)
		if builder.Add(record.Timestamp, record.Key, record.Value, headers); builder.Size() != predicted {
			t.Fatalf("the size is %d, and was predicted as %d", builder.Size(), predicted)
		}
		records[index] = record
	}
	batch, err := builder.Finish(codec)
	if err != nil {
		t.Fatal(err)
	}
	return batch, records
}

func TestBuiltBatchesAgreeWithKmsg(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch, records := drawBatch(t, wire.Uncompressed)
		want := kmsg.RecordBatch{
			PartitionLeaderEpoch: -1, Magic: 2, LastOffsetDelta: int32(len(records) - 1), NumRecords: int32(len(records)),
			FirstTimestamp: records[0].Timestamp, MaxTimestamp: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		}
		for _, record := range records {
			want.MaxTimestamp = max(want.MaxTimestamp, record.Timestamp)
			want.Records = append(want.Records, encodeRecordsByKmsg(kmsg.Record{
				TimestampDelta64: record.Timestamp - want.FirstTimestamp, OffsetDelta: int32(record.Offset),
				Key: record.Key, Value: record.Value, Headers: record.Headers,
			})...)
		}
		if want := encodeByKmsg(want); !bytes.Equal(batch, want) {
			t.Fatalf("got %x, want %x", batch, want)
		}
	})
}

func TestRecordsComeBackInEveryCodec(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		codec := rapid.SampledFrom(allCodecs).Draw(t, "codec")
		batch, want := drawBatch(t, codec)
		if _, err := wire.ValidateProduced(batch, wire.ProduceRules{Version: 7}); err != nil || batch.Codec() != codec {
			t.Fatalf("a batch in %v: %v", batch.Codec(), err)
		}
		if got := readRecords(t, batch); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestHeaderGettersNeedOnlyTheHeader(t *testing.T) {
	batch := wire.Batch(encodeByKmsg(kmsg.RecordBatch{
		FirstOffset: 100, PartitionLeaderEpoch: 2, Magic: 2, Attributes: 0x33, LastOffsetDelta: 4, FirstTimestamp: 5, MaxTimestamp: 6,
		ProducerID: 7, ProducerEpoch: 8, FirstSequence: math.MaxInt32 - 1, NumRecords: 3, Records: make([]byte, 9),
	})[:wire.BatchHeaderSize])
	got := []int64{
		batch.BaseOffset(), batch.LastOffset(), batch.NextOffset(), int64(batch.Size()), int64(batch.LeaderEpoch()), int64(batch.Codec()),
		batch.BaseTimestamp(), batch.MaxTimestamp(), batch.ProducerID(), int64(batch.ProducerEpoch()), int64(batch.BaseSequence()),
		int64(batch.LastSequence()), int64(batch.Count()),
	}
	want := []int64{100, 104, 105, 70, 2, 3, 5, 6, 7, 8, math.MaxInt32 - 1, 2, 3} // the sequence wraps to 0
	if !slices.Equal(got, want) || !batch.IsControl() || !batch.IsTransactional() || batch.IsLogAppendTime() {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSettersLeaveAValidBatch(t *testing.T) {
	batch := buildBatch(t, wire.Gzip, 10, 20)
	batch.SetProducer(5, 6, 7)
	if err := batch.Verify(); err != nil || batch.ProducerID() != 5 || batch.ProducerEpoch() != 6 || batch.LastSequence() != 8 {
		t.Fatalf("after SetProducer: %x, %v", batch, err)
	}
	batch.SetLogAppendTime(99)
	batch.SetBaseOffset(1000)
	batch.SetLeaderEpoch(3)
	if err := batch.Verify(); err != nil {
		t.Fatal(err)
	}
	if records := readRecords(t, batch); records[0].Timestamp != 99 || records[1].Timestamp != 99 || records[1].Offset != 1001 {
		t.Errorf("got %v", records)
	}
}

func TestNextBatchStopsAtAPartialBatch(t *testing.T) {
	first, second := buildBatch(t, wire.Uncompressed, 1), buildBatch(t, wire.LZ4, 2, 3)
	for size := range second {
		batch, rest, err := wire.NextBatch(slices.Concat(first, second[:size]))
		if err != nil || !bytes.Equal(batch, first) {
			t.Fatalf("the first batch: %x, %v", batch, err)
		}
		if _, _, err := wire.NextBatch(rest); !errors.Is(err, wire.ErrTruncated) {
			t.Fatalf("%d bytes of the second: %v", size, err)
		}
	}
	if _, _, err := wire.NextBatch(make([]byte, 100)); !errors.Is(err, wire.CorruptMessage) {
		t.Errorf("zeros: %v", err)
	}
}

func TestFilterKeepsOffsetsAndProducerState(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		batch, records := drawBatch(t, rapid.SampledFrom(allCodecs).Draw(t, "codec"))
		batch.SetProducer(5, 6, 7)
		every := rapid.SampledFrom([]int64{1, 2, 5, 100}).Draw(t, "keep every")
		var want []plainRecord
		wantCodec, wantMaxTimestamp := wire.Uncompressed, int64(-1)
		for _, record := range records {
			if (record.Offset+1)%every == 0 {
				want, wantCodec, wantMaxTimestamp = append(want, record), batch.Codec(), max(wantMaxTimestamp, record.Timestamp)
			}
		}
		extended, kept, err := batch.Filter([]byte("before"), func(record wire.Record) bool { return (record.Offset+1)%every == 0 })
		filtered := wire.Batch(bytes.TrimPrefix(extended, []byte("before")))
		if err := errors.Join(err, filtered.Verify()); err != nil || kept != len(want) {
			t.Fatalf("kept %d of %d: %v", kept, len(want), err)
		}
		if got := readRecords(t, filtered); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
		if filtered.NextOffset() != batch.NextOffset() || filtered.LastSequence() != batch.LastSequence() || filtered.ProducerID() != 5 ||
			filtered.Codec() != wantCodec || (kept > 0 && filtered.MaxTimestamp() != wantMaxTimestamp) {
			t.Fatalf("the header %x became %x", batch[:wire.BatchHeaderSize], filtered[:wire.BatchHeaderSize])
		}
	})
}

func TestBuildingAndReadingABatchAllocateNothing(t *testing.T) {
	var builder wire.BatchBuilder
	buffer, value := make([]byte, 1024), make([]byte, 100)
	allocations := testing.AllocsPerRun(100, func() {
		builder.Reset(buffer)
		builder.Add(1, nil, value, wire.Headers{})
		batch, _ := builder.Finish(wire.Uncompressed)
		for record, err := range batch.Records() {
			if err != nil || len(record.Value) != len(value) {
				t.Fatal(err)
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
