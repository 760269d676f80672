package wire

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Message is a kmsg request or response.
type Message interface {
	Key() int16
	GetVersion() int16
	ReadFrom([]byte) error
}

// Decode fills message, whose version must be set, from a body. Strings are
// copied, but byte fields borrow from body.
//
// Time and memory follow the size of body, never a count inside it. Memory can
// still reach about a hundred times that size, so limit what a peer may send.
func Decode(message Message, body []byte) error {
	key, version := APIKey(message.Key()), message.GetVersion()
	if version < 0 || version > key.MaxVersion() {
		return Errorf(UnsupportedVersion, "cannot decode %v version %d", key, version)
	}
	if err := message.ReadFrom(body); err != nil {
		// kmsg's own text speaks of a response, whatever it was reading.
		return fmt.Errorf("%v version %d: %w", key, version, ErrTruncated)
	}
	return nil
}

// AppendRequest appends a request's header and body, in the version set on it.
func AppendRequest(dst []byte, correlationID int32, clientID string, request kmsg.Request) []byte {
	header := RequestHeader{
		Key:           APIKey(request.Key()),
		Version:       request.GetVersion(),
		CorrelationID: correlationID,
		ClientID:      []byte(clientID),
	}
	return request.AppendTo(header.AppendTo(dst))
}

// AppendResponse appends a response's header and body, in the version set on it.
func AppendResponse(dst []byte, correlationID int32, response kmsg.Response) []byte {
	return response.AppendTo(AppendResponseHeader(dst, APIKey(response.Key()), response.GetVersion(), correlationID))
}
