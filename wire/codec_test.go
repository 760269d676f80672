package wire_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// Longer than one block of xerial (32 KiB) or of lz4 (64 KiB).
var longValue = bytes.Repeat([]byte("a compressible value "), 10_000)

func TestCodecsAgreeWithFranzGo(t *testing.T) {
	plain := encodeRecordsByKmsg(kmsg.Record{Value: longValue})
	for codec, theirs := range map[wire.Codec]kgo.CompressionCodec{
		wire.Gzip: kgo.GzipCompression(), wire.Snappy: kgo.SnappyCompression(), wire.LZ4: kgo.Lz4Compression(), wire.Zstd: kgo.ZstdCompression(),
	} {
		compressor, err := kgo.DefaultCompressor(theirs)
		if err != nil {
			t.Fatal(err)
		}
		compressed, used := compressor.Compress(new(bytes.Buffer), plain)
		if got := readRecords(t, oneRecord(int16(used), string(compressed))); !bytes.Equal(got[0].Value, longValue) || wire.Codec(used) != codec {
			t.Errorf("%v: misread franz-go's data", codec)
		}

		var builder wire.BatchBuilder
		builder.Add(0, nil, longValue, wire.Headers{})
		batch, err := builder.Finish(codec)
		if err != nil || len(batch) > len(plain)/10 {
			t.Fatalf("%v: %d bytes became %d: %v", codec, len(plain), len(batch), err)
		}
		if got, err := kgo.DefaultDecompressor().Decompress(batch[wire.BatchHeaderSize:], used); err != nil || !bytes.Equal(got, plain) {
			t.Errorf("%v: franz-go misread our data: %v", codec, err)
		}
		if parsed, err := wire.ParseCodec(codec.String()); err != nil || parsed != codec {
			t.Errorf("%v parses to %v, %v", codec, parsed, err)
		}
	}
}

func TestSnappyInJavasFraming(t *testing.T) {
	framed := xerial.Encode(nil, encodeRecordsByKmsg(kmsg.Record{Value: longValue}))
	if got := readRecords(t, oneRecord(int16(wire.Snappy), string(framed))); !bytes.Equal(got[0].Value, longValue) {
		t.Error("the value differs")
	}
}

func TestDataThatOnlyS2CanReadIsRefused(t *testing.T) {
	extended := s2.Encode(nil, encodeRecordsByKmsg(kmsg.Record{Value: longValue})) //nolint:staticcheck // this format is the bad input
	if _, err := wire.ValidateProduced(oneRecord(int16(wire.Snappy), string(extended)), wire.ProduceRules{}); !errors.Is(err, wire.InvalidRecord) {
		t.Errorf("got %v", err)
	}
}

func TestCompressedDataCutInHalfIsInvalid(t *testing.T) {
	for _, codec := range allCodecs[1:] {
		compressed := buildBatch(t, codec, 1)[wire.BatchHeaderSize:]
		for size := range len(compressed) / 2 {
			if _, err := wire.ValidateProduced(oneRecord(int16(codec), string(compressed[:size])), wire.ProduceRules{Version: 7}); !errors.Is(err, wire.InvalidRecord) {
				t.Errorf("%v cut to %d bytes: %v", codec, size, err)
			}
		}
	}
}

func TestLargeBatchesPassUpToTheCap(t *testing.T) {
	value := make([]byte, 9<<20)
	for _, codec := range allCodecs[1:] {
		var builder wire.BatchBuilder
		builder.Add(0, nil, value, wire.Headers{})
		batch, err := builder.Finish(codec)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := wire.ValidateProduced(batch, wire.ProduceRules{Version: 7}); err != nil {
			t.Errorf("%v: %v", codec, err)
		}
	}
}

func TestDeclaredSizesOverTheCapAreRefusedWithoutAllocating(t *testing.T) {
	const zstdFrameWithSize = "\x28\xb5\x2f\xfd\xa0"
	for name, test := range map[string]struct {
		records []byte
		want    wire.ErrorCode
	}{
		"zstd":   {oneRecord(int16(wire.Zstd), string(binary.LittleEndian.AppendUint32([]byte(zstdFrameWithSize), wire.MaxDecompressedBytes+1))), wire.MessageTooLarge},
		"snappy": {oneRecord(int16(wire.Snappy), string(binary.AppendUvarint(nil, wire.MaxDecompressedBytes-1))), wire.InvalidRecord},
	} {
		var err error
		allocated := bytesAllocated(func() { _, err = wire.ValidateProduced(test.records, wire.ProduceRules{Version: 7}) })
		if wire.CodeOf(err) != test.want || allocated > 4<<20 {
			t.Errorf("%s: allocated %d bytes, error %v", name, allocated, err)
		}
	}
}
