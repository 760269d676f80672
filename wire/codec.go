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

// ordinaryBytes is more than clients' default settings put in a batch.
// Larger buffers are not pooled.
const ordinaryBytes = 8 << 20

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
	if cap(s.bytes) <= ordinaryBytes {
		scratchPool.Put(s)
	}
}

func (s *scratch) decompress(codec Codec, compressed []byte, limit int) error {
	implementation, err := codec.implementation()
	if err != nil {
		return err
	}
	s.bytes, err = implementation.Decompress(s.bytes, compressed, limit)
	switch {
	case errors.Is(err, compression.ErrTooLarge):
		return Errorf(MessageTooLarge, "the batch's %v data decompresses to more than %d bytes", codec, limit)
	case err != nil:
		return Errorf(InvalidRecord, "the batch's %v data is damaged: %v", codec, err)
	}
	return nil
}

// compressTail replaces data[from:] with its compressed form.
func compressTail(data []byte, from int, codec Codec) ([]byte, error) {
	if codec == Uncompressed {
		return data, nil
	}
	implementation, err := codec.implementation()
	if err != nil {
		return data, err
	}
	buffer := borrowScratch()
	defer buffer.release()
	if buffer.bytes, err = implementation.Compress(buffer.bytes, data[from:]); err != nil {
		return data, fmt.Errorf("compress with %v: %w", codec, err)
	}
	return append(data[:from], buffer.bytes...), nil
}
