// Package compression adapts four libraries to the way Kafka uses them: a whole buffer at a time, with a limit on what
// it may grow to. Their state is pooled, none of them starts a goroutine, and all are safe for concurrent use.
//
// The libraries accept other data than the Java ones in Kafka do, so each codec reads the framing itself. It accepts
// what a Kafka broker accepts, since Java's consumer cannot get past anything else.
package compression

import (
	"errors"
	"io"
	"slices"
)

// firstBytes is where a buffer starts if the size is not declared: a whole lz4
// block, which then needs no copy.
const firstBytes = 64 << 10

// ErrTooLarge means that the data would decompress to more than the limit.
var ErrTooLarge = errors.New("decompressed data exceeds the limit")

// Codec compresses and decompresses. Both methods overwrite buffer, grow it if need be, and return it.
type Codec interface {
	Compress(buffer, plain []byte) ([]byte, error)
	// Decompress also reports whether the data is portable. Data that Java reads and other clients may not, such as a
	// stream with bytes after its end, is not.
	Decompress(buffer, compressed []byte, limit int) (plain []byte, portable bool, err error)
}

// sink is an io.Writer that appends to a slice.
type sink struct{ bytes []byte }

func (s *sink) Write(p []byte) (int, error) {
	s.bytes = append(s.bytes, p...)
	return len(p), nil
}

// collect writes plain through a compressor whose output is s.
func (s *sink) collect(compressor io.WriteCloser, plain []byte) ([]byte, error) {
	_, err := compressor.Write(plain)
	err = errors.Join(err, compressor.Close())
	compressed := s.bytes
	s.bytes = nil
	return compressed, err
}

// appendAll reads to the end of a stream. The buffer grows with what arrives, not with what the stream declares.
func appendAll(buffer []byte, reader io.Reader, limit int) ([]byte, error) {
	for {
		if len(buffer) == cap(buffer) {
			buffer = slices.Grow(buffer, min(max(len(buffer), firstBytes), limit+1-len(buffer)))
		}
		n, err := reader.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		switch {
		case len(buffer) > limit:
			return buffer, ErrTooLarge
		case errors.Is(err, io.EOF):
			return buffer, nil
		case err != nil:
			return buffer, err
		}
	}
}
