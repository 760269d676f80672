package compression

import (
	"errors"
	"testing"
)

func TestTheLimitIsExact(t *testing.T) {
	const size = 2 << 20
	for name, codec := range map[string]Codec{"gzip": Gzip{}, "snappy": Snappy{}, "lz4": LZ4{}, "zstd": Zstd{}} {
		compressed, err := codec.Compress(nil, make([]byte, size))
		if err != nil {
			t.Fatal(err)
		}
		for limit, want := range map[int]error{size: nil, size - 1: ErrTooLarge, size / 8: ErrTooLarge} {
			plain, err := codec.Decompress(nil, compressed, limit)
			if !errors.Is(err, want) || (err == nil && len(plain) != size) || cap(plain) > 2*limit {
				t.Errorf("%s with a limit of %d: %d bytes in a buffer of %d, error %v", name, limit, len(plain), cap(plain), err)
			}
		}
	}
}
