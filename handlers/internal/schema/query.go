package schema

import (
	"sync/atomic"

	"github.com/headgate-kafka/headgate/wire"
)

// A Query says which kinds of field to find. Make it once: it keeps what it has
// compiled. Any number of goroutines may share it.
type Query struct {
	kinds     Kind
	responses bool
	// compiled holds steps by key and version. Goroutines that race to compile an
	// API store the same result, so none has to wait.
	compiled [wire.MaxAPIKey + 1]atomic.Pointer[[][]step]
}

// Requests returns a query for requests. Their walk starts at the body, since
// the header has to be read first to learn the key and version.
func Requests(kinds Kind) *Query { return &Query{kinds: kinds} }

// Responses returns a query for responses. Their walk starts at the header, that
// is, after the frame's length.
func Responses(kinds Kind) *Query { return &Query{kinds: kinds, responses: true} }

// Walk returns a walker at the start of a message of the given size.
func (q *Query) Walk(key wire.APIKey, version int16, size int) Walker {
	return Walker{steps: q.steps(key, version), size: int32(size)}
}

func (q *Query) steps(key wire.APIKey, version int16) []step {
	if !key.Known() {
		return unknownVersion
	}
	versions := q.compiled[key].Load()
	if versions == nil {
		versions = new(q.compile(key))
		q.compiled[key].Store(versions)
	}
	if version < 0 || int(version) >= len(*versions) {
		return unknownVersion
	}
	return (*versions)[version]
}

var (
	counts     = Requests(Array | TagCount | everywhere)
	errorCodes = Responses(ErrorCode)
)

// CountRequest returns how many array elements and tagged fields a whole request
// body holds, at every depth. What decoding it costs grows with that number. As
// in Kafka, bytes after the end of the request are ignored.
func CountRequest(key wire.APIKey, version int16, body []byte) (int, error) {
	walker, count := counts.Walk(key, version, len(body)), 0
	for {
		field, err := walker.Next(body, 0)
		if err != nil || field.Kind == End {
			return count, err
		}
		count += max(field.Number, 0)
	}
}

// FirstErrorCode returns the first error code of a response of the given size,
// of which start is the beginning or the whole. If there is none, it returns
// [wire.None].
func FirstErrorCode(key wire.APIKey, version int16, start []byte, size int) (wire.ErrorCode, error) {
	walker := errorCodes.Walk(key, version, size)
	field, err := walker.Next(start, 0)
	return wire.ErrorCode(field.Number), err
}
