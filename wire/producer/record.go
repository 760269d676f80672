package producer

import (
	"encoding/json"
	"time"
	"unsafe"
)

// A Record is what a producer sends. The producer copies it, so its memory is the caller's again once a send returns.
type Record[K, V any] struct {
	Topic   string
	Key     K
	Value   V
	Headers []Header
	// Timestamp is the time of the send if it is zero. Kafka keeps milliseconds.
	Timestamp time.Time
	// Partition, if set, overrules the partitioner.
	Partition *int32
}

// A Header is a named value beside a record's own. A nil value is null.
type Header struct {
	Key   string
	Value []byte
}

// A Result says where a record went.
type Result struct {
	Topic     string
	Partition int32
	// Offset is -1 if the record failed, or if the broker did not say, as with AcksNone.
	Offset int64
}

// A Serializer returns the bytes of a key or a value, or nil for null. It may append to scratch, which is empty and
// has some capacity, or return other memory, which the producer only reads, and only until the send returns.
// It must be safe for concurrent use.
type Serializer[T any] func(scratch []byte, value T) ([]byte, error)

// Bytes is the Serializer that sends bytes as they are, and nil as null.
func Bytes(_, value []byte) ([]byte, error) { return value, nil }

// String is the Serializer that sends a string's bytes. The empty string is not null.
func String(_ []byte, value string) ([]byte, error) {
	if value == "" {
		return []byte{}, nil
	}
	return unsafe.Slice(unsafe.StringData(value), len(value)), nil //nolint:gosec // The producer only reads it.
}

// StringOrNull is [String], but sends the empty string as null. It suits keys that some records lack: an empty key
// is still a key, and would put all of those in one partition.
func StringOrNull(scratch []byte, value string) ([]byte, error) {
	if value == "" {
		return nil, nil
	}
	return String(scratch, value)
}

// JSON is the Serializer that uses [json.Marshal].
func JSON[T any](_ []byte, value T) ([]byte, error) { return json.Marshal(value) }
