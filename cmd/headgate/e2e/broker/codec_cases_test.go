package broker

import (
	"bytes"
	"compress/flate"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// A codecCase is one way to compress a batch's records, and what Kafka makes of it.
type codecCase struct {
	name     string
	accepted bool
	data     []byte
}

const accepted, refused = true, false

// caseRecord is the one record of every case. The long form needs several blocks in any codec.
func caseRecord(t *testing.T, long bool) (value, encoded []byte) {
	value = []byte(strings.Repeat("abcdefgh", 8))
	for i := 0; long && i < 12_000; i++ {
		value = fmt.Appendf(value, "line %d of many\n", i%700)
	}
	return value, batchOf(t, value)[wire.BatchHeaderSize:]
}

func codecCases(t *testing.T) map[wire.Codec][]codecCase {
	_, short := caseRecord(t, false)
	_, long := caseRecord(t, true)
	return map[wire.Codec][]codecCase{
		wire.Gzip: gzipCases(t, short, long), wire.Snappy: snappyCases(short, long),
		wire.LZ4: lz4Cases(t, short, long), wire.Zstd: zstdCases(t, short, long),
	}
}

func join(parts ...[]byte) []byte { return slices.Concat(parts...) }
func little(value uint32) []byte  { return binary.LittleEndian.AppendUint32(nil, value) }
func big(value uint32) []byte     { return binary.BigEndian.AppendUint32(nil, value) }

func cut(data []byte, count int) []byte { return data[:len(data)-count] }

// spoil changes one byte, counted from the end if at is negative.
func spoil(data []byte, at int) []byte {
	data = slices.Clone(data)
	data[(at+len(data))%len(data)] ^= 0x55
	return data
}

func compressed(t *testing.T, plain []byte, open func(io.Writer) (io.WriteCloser, error)) []byte {
	var output bytes.Buffer
	writer, err := open(&output)
	harness.Must(t, err)
	_, err = writer.Write(plain)
	harness.Must(t, err)
	harness.Must(t, writer.Close())
	return output.Bytes()
}

var garbage = []byte("bytes that are no part of any format, and more than a header's worth")

func gzipCases(t *testing.T, short, long []byte) []codecCase {
	const checksum, extra, name, comment = 2, 4, 8, 16
	header := func(flags byte, fields string) []byte {
		return append([]byte{0x1f, 0x8b, 8, flags, 0, 0, 0, 0, 0, 3}, fields...)
	}
	body := func(plain []byte, level int) []byte {
		deflated := compressed(t, plain, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, level) })
		return join(deflated, little(crc32.ChecksumIEEE(plain)), little(uint32(len(plain))))
	}
	member := func(plain []byte) []byte { return join(header(0, ""), body(plain, 6)) }
	usual, rest := member(short), body(short, 6)
	checked := join(header(checksum, ""), little(crc32.ChecksumIEEE(header(checksum, "")))[:2], rest)
	return []codecCase{
		{"usual", accepted, usual},
		{"long", accepted, member(long)},
		{"stored blocks", accepted, join(header(0, ""), body(long, 0))},
		{"optional fields", accepted, join(header(extra|name|comment, "\x02\x00xxname\x00comment\x00"), rest)},
		{"a long name", accepted, join(header(name, strings.Repeat("n", 600)+"\x00"), rest)},
		{"a name without an end", refused, header(name, "name")},
		{"reserved flags", accepted, join(header(0xe0, ""), rest)},
		{"a header checksum", accepted, checked},
		{"a wrong header checksum", refused, spoil(checked, 10)},
		{"another method", refused, spoil(usual, 2)},
		{"a wrong checksum", refused, spoil(usual, -8)},
		{"a wrong size", refused, spoil(usual, -4)},
		{"no trailer", refused, cut(usual, 8)},
		{"a short trailer", refused, cut(usual, 1)},
		{"two members", accepted, join(member(short[:20]), member(short[20:]))},
		{"two long members", accepted, join(member(long[:99_000]), member(long[99_000:]))},
		{"an empty member first", accepted, join(member(nil), usual)},
		{"an empty member last", accepted, join(usual, member(nil))},
		{"a surplus member", refused, join(usual, usual)},
		{"a trailing byte", accepted, join(usual, []byte{0})},
		{"trailing garbage", accepted, join(usual, garbage)},
		{"a trailing half header", accepted, join(usual, usual[:5])},
		{"a trailing header", accepted, join(usual, usual[:10])},
		{"a trailing header and garbage", refused, join(usual, usual[:10], garbage)},
		{"zlib", refused, compressed(t, short, func(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil })},
		{"nothing", refused, nil},
	}
}

func snappyCases(short, long []byte) []codecCase {
	header := func(version, compatible uint32) []byte {
		return join([]byte("\x82SNAPPY\x00"), big(version), big(compatible))
	}
	block := func(plain []byte) []byte { return s2.EncodeSnappy(nil, plain) }
	chunk := func(plain []byte) []byte { return join(big(uint32(len(block(plain)))), block(plain)) }
	bare, start := block(short), header(1, 1)
	framed := join(start, chunk(short))
	return []codecCase{
		{"bare", accepted, bare},
		{"bare and long", accepted, block(long)},
		{"bare with a padded length", accepted, join([]byte{bare[0] | 0x80, 0x80, 0x80, 0x80, 0}, bare[1:])},
		{"bare with a six-byte length", refused, join([]byte{bare[0] | 0x80, 0x80, 0x80, 0x80, 0x80, 0}, bare[1:])},
		{"bare with a wrong length", refused, join([]byte{bare[0] + 1}, bare[1:])},
		{"bare with a trailing byte", refused, join(bare, []byte{0})},
		{"bare and cut short", refused, cut(bare, 1)},
		{"two bare blocks", refused, join(block(short[:20]), block(short[20:]))},
		{"S2", refused, s2.EncodeBetter(nil, long)}, //nolint:staticcheck // a format that Kafka must refuse
		{"snappy's own framing", refused, join([]byte("\xff\x06\x00\x00sNaPpY"), bare)},
		{"xerial", accepted, framed},
		{"xerial in one long chunk", accepted, join(start, chunk(long))},
		{"xerial in chunks", accepted, join(start, chunk(long[:32<<10]), chunk(long[32<<10:]))},
		{"xerial version 0", accepted, join(header(0, 0), chunk(short))},
		{"xerial with a negative version", accepted, join(header(1<<31, 1), chunk(short))},
		{"xerial with little-endian versions", accepted, join(header(1<<24, 1<<24), chunk(short))},
		{"xerial compatible with version 0", accepted, join(header(1, 0), chunk(short))},
		{"xerial with an empty chunk", accepted, join(start, chunk(nil), chunk(short), chunk(nil))},
		{"xerial with a chunk of no bytes", refused, join(start, big(0), chunk(short))},
		{"xerial with a last chunk of no bytes", refused, join(framed, big(0))},
		{"two xerial streams", accepted, join(start, chunk(short[:20]), start, chunk(short[20:]))},
		{"a second xerial stream of version 0", refused, join(start, chunk(short[:20]), header(0, 0), chunk(short[20:]))},
		{"xerial with a trailing header", accepted, join(framed, start)},
		{"xerial with a trailing half header", refused, join(framed, start[:9])},
		{"xerial with a trailing bad header", refused, join(framed, spoil(start, 5), garbage)},
		{"xerial with three trailing bytes", accepted, join(framed, garbage[:3])},
		{"xerial with trailing garbage", refused, join(framed, garbage)},
		{"xerial cut short", refused, cut(framed, 1)},
		{"nothing", refused, nil},
	}
}

func lz4Cases(t *testing.T, short, long []byte) []codecCase {
	const version, independent, blockChecksum, contentSize, contentChecksum, dictionary = 0x40, 0x20, 0x10, 8, 4, 1
	const flags, size64KiB, stored = version | independent, 0x40, 1 << 31
	written := func(plain []byte, options ...lz4.Option) []byte {
		return compressed(t, plain, func(w io.Writer) (io.WriteCloser, error) {
			writer := lz4.NewWriter(w)
			return writer, writer.Apply(options...)
		})
	}
	// The library exports no xxHash, but ends a frame with it.
	hash := func(data []byte) []byte { frame := written(data); return frame[len(frame)-4:] }
	header := func(descriptor ...byte) []byte { return join(little(0x184d2204), descriptor, hash(descriptor)[1:2]) }
	sized := func(data []byte) []byte { return join(little(uint32(len(data))), data) }
	pack := func(plain []byte) []byte {
		packed := make([]byte, lz4.CompressBlockBound(len(plain)))
		size, err := lz4.CompressBlock(plain, packed, nil)
		harness.Must(t, err)
		return packed[:size]
	}
	raw := func(plain []byte) []byte { return join(little(stored|uint32(len(plain))), plain) }
	withSize := func(size int) []byte {
		return header(binary.LittleEndian.AppendUint64([]byte{flags | contentSize, size64KiB}, uint64(size))...)
	}
	start, block, end := header(flags, size64KiB), sized(pack(short)), little(0)
	usual, skippable := join(start, block, end), join(little(0x184d2a50), little(2), []byte("xx"))
	// endingIn is the record's start, one match, and so many literals. The record ends in 64 bytes that repeat, and a zero.
	endingIn := func(literals int) []byte {
		head := len(short) - 57
		return join([]byte{0xff, byte(head - 15)}, short[:head], []byte{8, 0, byte(57 - literals - 19), byte(literals << 4)}, short[len(short)-literals:])
	}
	return []codecCase{
		{"usual", accepted, usual},
		{"64 KiB blocks", accepted, written(long, lz4.BlockSizeOption(lz4.Block64Kb))},
		{"256 KiB blocks", accepted, written(long, lz4.BlockSizeOption(lz4.Block256Kb))},
		{"1 MiB blocks", accepted, written(long, lz4.BlockSizeOption(lz4.Block1Mb))},
		{"4 MiB blocks", accepted, written(long, lz4.BlockSizeOption(lz4.Block4Mb))},
		{"a block size that does not exist", refused, join(header(flags, 0x30), block, end)},
		{"a block that outgrows its size", refused, join(start, sized(pack(long)), end)},
		{"a stored block", accepted, join(start, raw(short), end)},
		{"a stored block over its size", refused, join(start, raw(long), end)},
		{"linked blocks", refused, join(header(version, size64KiB), block, end)},
		{"a match in the block before", refused, join(start, raw(short[:len(short)-17]), sized(join([]byte{0x04, 8, 0, 0x90}, short[len(short)-9:])), end)},
		{"version 0", refused, join(header(independent, size64KiB), block, end)},
		{"version 3", refused, join(header(0x80|flags, size64KiB), block, end)},
		{"a reserved flag", refused, join(header(flags|2, size64KiB), block, end)},
		{"a reserved low bit of the block size", refused, join(header(flags, size64KiB|1), block, end)},
		{"a reserved high bit of the block size", refused, join(header(flags, size64KiB|0x80), block, end)},
		{"a dictionary", refused, join(header(flags|dictionary, size64KiB, 1, 0, 0, 0), block, end)},
		{"a wrong header checksum", refused, spoil(usual, 6)},
		{"a content size", accepted, join(withSize(len(short)), block, end)},
		{"a wrong content size", accepted, join(withSize(5), block, end)},
		{"a content size of 0", accepted, join(withSize(0), block, end)},
		{"block checksums", accepted, written(long, lz4.BlockSizeOption(lz4.Block64Kb), lz4.BlockChecksumOption(true))},
		{"a block checksum of the plain bytes", refused, join(header(flags|blockChecksum, size64KiB), block, hash(short), end)},
		{"a content checksum", accepted, written(short)},
		{"a wrong content checksum", accepted, spoil(written(short), -1)},
		{"a missing content checksum", refused, join(header(flags|contentChecksum, size64KiB), block, end)},
		{"no end mark", refused, join(start, block)},
		{"an end mark that is marked as stored", accepted, join(start, block, little(stored))},
		{"an empty stored block first", refused, join(start, raw(nil), block, end)},
		{"an empty block first", refused, join(start, sized([]byte{0}), block, end)},
		{"an empty block last", accepted, join(start, block, sized([]byte{0}), end)},
		{"five literals at a block's end", accepted, join(start, sized(endingIn(5)), end)},
		{"four literals at a block's end", accepted, join(start, sized(endingIn(4)), end)},
		{"three literals at a block's end", refused, join(start, sized(endingIn(3)), end)},
		{"a match at a block's end", refused, join(start, sized(cut(endingIn(1), 2)), raw(short[len(short)-1:]), end)},
		{"two frames", refused, join(written(short[:20]), written(short[20:]))},
		{"a surplus frame", accepted, join(usual, usual)},
		{"a skippable frame first", refused, join(skippable, usual)},
		{"a skippable frame last", accepted, join(usual, skippable)},
		{"a trailing byte", accepted, join(usual, []byte{0})},
		{"trailing garbage", accepted, join(usual, garbage)},
		{"the legacy format", refused, written(short, lz4.LegacyOption(true))},
		{"a bare block", refused, pack(short)},
		{"nothing", refused, nil},
	}
}

func zstdCases(t *testing.T, short, long []byte) []codecCase {
	const singleSegment, unused, reserved, window1KiB = 0x20, 0x10, 0x08, 0
	written := func(plain []byte, options ...zstd.EOption) []byte {
		return compressed(t, plain, func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w, options...) })
	}
	header := func(fields ...byte) []byte { return join(little(0xfd2fb528), fields) }
	block := func(plain []byte, last uint32) []byte { return join(little(uint32(len(plain))<<3 | last)[:3], plain) }
	window := func(log, eighths byte) byte { return (log-10)<<3 | eighths }
	usual, only := written(short), block(short, 1)
	skippable := join(little(0x184d2a50), little(2), []byte("xx"))
	return []codecCase{
		{"usual", accepted, usual},
		{"long", accepted, written(long)},
		{"no checksum", accepted, written(short, zstd.WithEncoderCRC(false))},
		{"a wrong checksum", refused, spoil(usual, -1)},
		{"a missing checksum", refused, cut(usual, 4)},
		{"a single segment", accepted, join(header(singleSegment, byte(len(short))), only)},
		{"a content size that is too small", refused, join(header(singleSegment, byte(len(short)-1)), only)},
		{"a content size that is too large", refused, join(header(singleSegment, byte(len(short)+1)), only)},
		{"the smallest window", accepted, join(header(0, window1KiB), only)},
		{"a window of 128 MiB", accepted, join(header(0, window(27, 0)), only)},
		{"a window of 144 MiB", refused, join(header(0, window(27, 1)), only)},
		{"a block over its window", refused, join(header(0, window1KiB), block(long[:2000], 1), written(long[2000:]))},
		{"a block over 128 KiB", refused, join(header(0, window(20, 0)), block(long, 1))},
		{"the unused flag", accepted, join(header(unused, window1KiB), only)},
		{"the reserved flag", refused, join(header(reserved, window1KiB), only)},
		{"dictionary 0", accepted, join(header(1, window1KiB, 0), only)},
		{"a dictionary", refused, join(header(1, window1KiB, 7), only)},
		{"empty blocks", accepted, join(header(0, window1KiB), block(nil, 0), block(short, 0), block(nil, 1))},
		{"no last block", refused, join(header(0, window1KiB), block(short, 0))},
		{"two frames", accepted, join(written(short[:20]), written(short[20:]))},
		{"two long frames", accepted, join(written(long[:900]), written(long[900:]))},
		{"an empty frame first", accepted, join(header(singleSegment, 0), block(nil, 1), usual)},
		{"an empty frame last", accepted, join(usual, header(singleSegment, 0), block(nil, 1))},
		{"a surplus frame", refused, join(usual, usual)},
		{"a skippable frame first", accepted, join(skippable, usual)},
		{"a skippable frame last", accepted, join(usual, skippable)},
		{"a skippable frame cut short", accepted, join(usual, cut(skippable, 1))},
		{"a trailing byte", refused, join(usual, []byte{0})},
		{"a trailing half magic number", accepted, join(usual, cut(header(), 2))},
		{"a trailing frame without blocks", accepted, join(usual, header(0, window1KiB))},
		{"a trailing magic number", accepted, join(usual, header())},
		{"trailing garbage", refused, join(usual, garbage)},
		{"the format of zstd 0.7", refused, join(little(0xfd2fb527), []byte{0, window1KiB, 0x40, 0, byte(len(short))}, short, []byte{0xc0, 0, 0})},
		{"nothing", refused, nil},
	}
}
