package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/headgate-kafka/headgate/wire/internal/primitive"
)

// RequestHeader is the start of every request frame.
type RequestHeader struct {
	Key           APIKey
	Version       int16
	CorrelationID int32
	ClientID      []byte // borrowed from the frame; nil for null
}

// ReadRequestHeader splits a frame, or the start of one, into its header and
// its body. The error is [ErrTruncated] if more bytes could help. With
// [ErrUnknownAPI], the header's three numbers are still set.
func ReadRequestHeader(frame []byte) (header RequestHeader, body []byte, err error) {
	// The client id keeps its classic length in flexible versions too.
	reader := primitive.NewReader(frame, false)
	header.Key = APIKey(reader.Int16())
	header.Version = reader.Int16()
	header.CorrelationID = reader.Int32()
	if reader.Err() == nil && !header.Key.Known() {
		return header, nil, fmt.Errorf("%w %d", ErrUnknownAPI, int16(header.Key))
	}
	if header.hasClientID() {
		header.ClientID = reader.NullableString()
	}
	if err := reader.Err(); err != nil {
		return header, nil, err
	}
	reader = primitive.NewReader(reader.Rest(), header.Key.Flexible(header.Version))
	reader.SkipTags()
	return header, reader.Rest(), reader.Err()
}

// AppendTo appends the header, without tagged fields.
func (h RequestHeader) AppendTo(dst []byte) []byte {
	writer := primitive.Writer{Bytes: dst}
	writer.Int16(int16(h.Key))
	writer.Int16(h.Version)
	writer.Int32(h.CorrelationID)
	switch {
	case !h.hasClientID():
	case h.ClientID == nil:
		writer.NullString()
	default:
		primitive.WriteString(&writer, h.ClientID)
	}
	writer.Flexible = h.Key.Flexible(h.Version)
	writer.NoTags()
	return writer.Bytes
}

func (h RequestHeader) hasClientID() bool { return h.Key != ControlledShutdown || h.Version != 0 }

// AppendResponseHeader appends the header of the response to a request.
func AppendResponseHeader(dst []byte, key APIKey, version int16, correlationID int32) []byte {
	writer := primitive.Writer{Bytes: dst, Flexible: responseHeaderHasTags(key, version)}
	writer.Int32(correlationID)
	writer.NoTags()
	return writer.Bytes
}

// ReadResponseHeader splits a response frame, or the start of one, into its
// correlation id and its body. Key and version are those of the request.
func ReadResponseHeader(frame []byte, key APIKey, version int16) (correlationID int32, body []byte, err error) {
	reader := primitive.NewReader(frame, responseHeaderHasTags(key, version))
	correlationID = reader.Int32()
	reader.SkipTags()
	return correlationID, reader.Rest(), reader.Err()
}

// An ApiVersions response never has tags in its header: a client must be able
// to read it before it knows which version the server chose.
func responseHeaderHasTags(key APIKey, version int16) bool {
	return key != APIVersions && key.Flexible(version)
}

const frameLengthSize = 4

// BeginFrame appends room for a frame's length, and returns where it is. Append
// the frame, then call [EndFrame].
func BeginFrame(dst []byte) (extended []byte, at int) {
	return append(dst, make([]byte, frameLengthSize)...), len(dst)
}

// EndFrame fills in the length of the frame that [BeginFrame] began at at.
func EndFrame(dst []byte, at int) {
	binary.BigEndian.PutUint32(dst[at:], uint32(len(dst)-at-frameLengthSize))
}
