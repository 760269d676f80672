package broker

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// Where a batch's header keeps the fields that are falsified.
const lengthAt, magicAt, checksumAt, attributesAt, lastOffsetDeltaAt, maxTimestampAt, countAt = 8, 16, 17, 21, 23, 35, 57

// withRecords returns the batch's header before other data.
func withRecords(batch wire.Batch, codec wire.Codec, data []byte) wire.Batch {
	batch = join(batch[:wire.BatchHeaderSize], data)
	batch[attributesAt+1] = byte(codec)
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch)-lengthAt-4))
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

// sendCodecCases checks a server's verdict on each case, and returns how many it has stored. It shows each of those to
// check.
func sendCodecCases(t *testing.T, c connection, topic string, check func(name string, stored wire.Batch)) (count int) {
	template := batchOf(t, nil)
	for codec, cases := range codecCases(t) {
		for _, test := range cases {
			name := codec.String() + ", " + test.name
			result := ask[*kmsg.ProduceResponse](t, c, produceRequest(topic, withRecords(template, codec, test.data))).Topics[0].Partitions[0]
			if code := wire.ErrorCode(result.ErrorCode); (code == wire.None) != test.accepted {
				t.Errorf("%s: %v", name, code)
			}
			if result.ErrorCode != 0 {
				continue
			}
			count++
			stored, _, err := wire.NextBatch(ask[*kmsg.FetchResponse](t, c, fetchRequest(topic, result.BaseOffset)).Topics[0].Partitions[0].RecordBatches)
			harness.Must(t, err)
			check(name, stored)
		}
	}
	return count
}

// The verdicts are Kafka's, which TestAnswersAgreeWithKafka shows.
func TestCompressedDataIsAcceptedAsKafkaDoes(t *testing.T) {
	c := dial(t, harness.Serve(t, "--fsync=never").Address())
	createTopic(t, c, "codecs", 1)
	_, short := caseRecord(t, false)
	_, long := caseRecord(t, true)
	sendCodecCases(t, c, "codecs", func(name string, stored wire.Batch) {
		plain, err := kgo.DefaultDecompressor().Decompress(stored[wire.BatchHeaderSize:], kgo.CompressionCodecType(stored.Codec()))
		if err != nil || !bytes.Equal(plain, short) && !bytes.Equal(plain, long) {
			t.Errorf("%s: franz-go reads %d bytes from what was stored: %v", name, len(plain), err)
		}
	})
}

// misnumbered returns a batch with these offset deltas. Each record's value is its position.
func misnumbered(t *testing.T, codec wire.Codec, timestamp int64, deltas ...int32) wire.Batch {
	var builder wire.BatchBuilder
	var plain []byte
	for position, delta := range deltas {
		record := kmsg.Record{OffsetDelta: delta, Key: []byte("key"), Value: fmt.Append(nil, position), Headers: []kmsg.Header{{Key: "h"}}}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		plain = record.AppendTo(plain)
		builder.Add(timestamp, nil, nil, wire.Headers{})
	}
	template, err := builder.Finish(wire.Uncompressed)
	harness.Must(t, err)
	compressor, err := kgo.DefaultCompressor(map[wire.Codec]kgo.CompressionCodec{
		wire.Gzip: kgo.GzipCompression(), wire.Snappy: kgo.SnappyCompression(), wire.LZ4: kgo.Lz4Compression(), wire.Zstd: kgo.ZstdCompression(),
	}[codec])
	harness.Must(t, err)
	data, _ := compressor.Compress(new(bytes.Buffer), plain)
	return withRecords(template, codec, data)
}

func TestIrregularOffsetDeltasAreRenumbered(t *testing.T) {
	c := dial(t, harness.Serve(t, "--fsync=never").Address())
	createTopic(t, c, "t", 1)
	deltas := append(make([]int32, 200), 1<<20, -1) // from the 65th on, a true delta takes a byte more
	for round, codec := range []wire.Codec{wire.Gzip, wire.Snappy, wire.LZ4, wire.Zstd} {
		batch, first := misnumbered(t, codec, 1000, deltas...), round*len(deltas)
		batch.SetProducer(7, 0, int32(first))
		for range 2 { // the second is a duplicate
			result := ask[*kmsg.ProduceResponse](t, c, produceRequest("t", batch)).Topics[0].Partitions[0]
			if result.ErrorCode != 0 || result.BaseOffset != int64(first) {
				t.Fatalf("%v: %v at offset %d", codec, wire.ErrorCode(result.ErrorCode), result.BaseOffset)
			}
		}
		stored := wire.Batch(ask[*kmsg.FetchResponse](t, c, fetchRequest("t", int64(first))).Topics[0].Partitions[0].RecordBatches)
		harness.Must(t, stored.Verify())
		position := 0
		for record, err := range stored.Records() {
			if err != nil || record.Offset != int64(first+position) || string(record.Value) != fmt.Sprint(position) || record.Timestamp != 1000 || record.Headers.Count() != 1 {
				t.Fatalf("%v: record %d is %+v: %v", codec, position, record, err)
			}
			position++
		}
		if position != len(deltas) || stored.Codec() != codec {
			t.Errorf("%v: %d records are stored, in %v", codec, position, stored.Codec())
		}
	}
}
