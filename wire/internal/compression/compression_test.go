package compression

import (
	"bytes"
	"errors"
	"testing"

	"github.com/klauspost/compress/zstd"
)

// streamedZstd compresses as Java does: the frame declares a window and no size.
type streamedZstd struct{ Zstd }

func (streamedZstd) Compress(_, plain []byte) ([]byte, error) {
	var output sink
	writer, err := zstd.NewWriter(&output, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(4<<20))
	if err != nil {
		return nil, err
	}
	half := len(plain) / 2
	if _, err := writer.Write(plain[:half]); err != nil {
		return nil, err
	}
	if err := writer.Flush(); err != nil {
		return nil, err
	}
	return output.collect(writer, plain[half:])
}

func TestTheLimitIsExact(t *testing.T) {
	const size = 2 << 20
	for name, codec := range map[string]Codec{"gzip": Gzip{}, "snappy": Snappy{}, "lz4": LZ4{}, "zstd": Zstd{}, "streamed zstd": streamedZstd{}} {
		compressed, err := codec.Compress(nil, make([]byte, size))
		if err != nil {
			t.Fatal(err)
		}
		for limit, want := range map[int]error{size: nil, size - 1: ErrTooLarge, size / 8: ErrTooLarge} {
			plain, _, err := codec.Decompress(nil, compressed, limit)
			if !errors.Is(err, want) || (err == nil && len(plain) != size) || cap(plain) > 2*limit {
				t.Errorf("%s with a limit of %d: %d bytes in a buffer of %d, error %v", name, limit, len(plain), cap(plain), err)
			}
		}
	}
}

// Any bytes, as compressed data, stay within the limit and give the same under a
// limit of exactly their size. As plain data, they come back from a round trip.
func FuzzDecompress(f *testing.F) {
	const limit = 256 << 10
	codecs := []Codec{Gzip{}, Snappy{}, LZ4{}, Zstd{}}
	for index, codec := range append(codecs, Gzip{}, Snappy{}, LZ4{}, streamedZstd{}) {
		for _, repeats := range []int{3, limit / 8, limit/8 + 1} {
			compressed, err := codec.Compress(nil, bytes.Repeat([]byte("a record"), repeats))
			if err != nil {
				f.Fatal(err)
			}
			f.Add(uint8(index), compressed)
		}
	}
	f.Add(uint8(1), []byte(xerialMagic+"\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x03\x01\x00a\x00\x00\x00\x03\x01\x00b"))
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		codec := codecs[int(which)%len(codecs)]
		plain, _, err := codec.Decompress(nil, data, limit)
		if cap(plain) > 2*limit || err == nil && len(plain) > limit {
			t.Fatalf("%T: %d bytes in a buffer of %d, error %v", codec, len(plain), cap(plain), err)
		}
		if err == nil && len(plain) > 0 {
			if again, _, err := codec.Decompress(nil, data, len(plain)); err != nil || !bytes.Equal(again, plain) {
				t.Fatalf("%T: %d bytes fail under that limit: %v", codec, len(plain), err)
			}
			if _, _, err := codec.Decompress(plain, data, len(plain)-1); !errors.Is(err, ErrTooLarge) {
				t.Fatalf("%T: %d bytes under a smaller limit: %v", codec, len(plain), err)
			}
		}
		compressed, err := codec.Compress(nil, data)
		if err == nil {
			plain, _, err = codec.Decompress(nil, compressed, len(data))
		}
		if err != nil || !bytes.Equal(plain, data) {
			t.Fatalf("%T: a round trip gave %x, error %v", codec, plain, err)
		}
	})
}
