package wire

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/headgate-kafka/headgate/wire/internal/compression"
)

// Codec is a way to compress the records of a batch.
type Codec int8

// The codecs, with the numbers that a batch's attributes give them.
const (
	Uncompressed Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// MaxDecompressedBytes is the most that the records of one batch may
// decompress to. Beyond it the error carries [MessageTooLarge]. It is the
// window that zstd's highest level asks for, and above Kafka's default limit
// for a whole request.
const MaxDecompressedBytes = 128 << 20

// ErrDecompressedTooLarge comes with [MessageTooLarge] when the limit that a batch has met is that on its decompressed
// records.
var ErrDecompressedTooLarge = compression.ErrTooLarge

type decompressedTooLarge struct{ error }

func (e decompressedTooLarge) Unwrap() []error { return []error{e.error, ErrDecompressedTooLarge} }

// maxPooledBytes is the largest buffer that is kept for reuse. It is more than clients' defaults put in a batch.
const maxPooledBytes = 8 << 20

var codecNames = []string{Uncompressed: "none", Gzip: "gzip", Snappy: "snappy", LZ4: "lz4", Zstd: "zstd"}

var codecs = [...]compression.Codec{
	Gzip:   compression.Gzip{},
	Snappy: compression.Snappy{},
	LZ4:    compression.LZ4{},
	Zstd:   compression.Zstd{},
}

// ParseCodec finds a codec by the name that compression.type gives it.
func ParseCodec(name string) (Codec, error) {
	index := slices.Index(codecNames, strings.ToLower(name))
	if index < 0 {
		return 0, fmt.Errorf("unknown codec %q: choose from %s", name, strings.Join(codecNames, ", "))
	}
	return Codec(index), nil
}

// String returns the codec's name.
func (c Codec) String() string {
	if c < 0 || int(c) >= len(codecNames) {
		return "codec " + strconv.Itoa(int(c))
	}
	return codecNames[c]
}

func (c Codec) implementation() (compression.Codec, error) {
	if c <= Uncompressed || int(c) >= len(codecs) {
		return nil, Errorf(InvalidRecord, "%v does not exist", c)
	}
	return codecs[c], nil
}

// scratch is a pooled buffer that belongs to one call.
type scratch struct{ bytes []byte }

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func borrowScratch() *scratch { return scratchPool.Get().(*scratch) }

func (s *scratch) release() {
	if cap(s.bytes) <= maxPooledBytes {
		scratchPool.Put(s)
	}
}

// decompress reads the records of a batch that is already stored.
func (s *scratch) decompress(codec Codec, compressed []byte) error {
	implementation, err := codec.implementation()
	if err != nil {
		return err
	}
	if codec == LZ4 {
		implementation = compression.AnyLZ4{}
	}
	s.bytes, _, err = implementation.Decompress(s.bytes, compressed, MaxDecompressedBytes)
	return explainDecompression(err, codec, MaxDecompressedBytes)
}

// decompressProduced reads only what Kafka would accept. See [compression.Codec] for portable.
func (s *scratch) decompressProduced(codec Codec, compressed []byte, limit int) (portable bool, err error) {
	implementation, err := codec.implementation()
	if err != nil {
		return false, err
	}
	s.bytes, portable, err = implementation.Decompress(s.bytes, compressed, limit)
	return portable, explainDecompression(err, codec, limit)
}

func explainDecompression(err error, codec Codec, limit int) error {
	switch {
	case errors.Is(err, compression.ErrTooLarge):
		return decompressedTooLarge{Errorf(MessageTooLarge, "the batch's %v data decompresses to more than %d bytes", codec, limit)}
	case err != nil:
		return Errorf(InvalidRecord, "the batch's %v data cannot be read: %v", codec, err)
	}
	return nil
}

// compressTail replaces data[from:] with its compressed form.
func compressTail(data []byte, from int, codec Codec) ([]byte, error) {
	if codec == Uncompressed {
		return data, nil
	}
	return appendCompressed(data[:from], data[from:], codec)
}

// appendCompressed appends plain in a codec. Plain may lie in the spare capacity of dst.
func appendCompressed(dst, plain []byte, codec Codec) ([]byte, error) {
	if codec == Uncompressed {
		return append(dst, plain...), nil
	}
	implementation, err := codec.implementation()
	if err != nil {
		return dst, err
	}
	buffer := borrowScratch()
	defer buffer.release()
	buffer.bytes, err = implementation.Compress(buffer.bytes, plain)
	if err != nil {
		return dst, fmt.Errorf("compress with %v: %w", codec, err)
	}
	return append(dst, buffer.bytes...), nil
}
