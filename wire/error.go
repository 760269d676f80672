package wire

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/headgate-kafka/headgate/wire/internal/primitive"
)

var (
	// ErrTruncated means that the input ends before the message does.
	ErrTruncated = primitive.ErrTruncated
	// ErrMalformed means that no further bytes could make the input valid.
	ErrMalformed = primitive.ErrMalformed
	// ErrUnknownAPI means that a request's key is above [MaxAPIKey] or negative.
	ErrUnknownAPI = errors.New("unknown API key")
)

// ErrorCode is an error code of the Kafka protocol. It is also an error, so
// errors.Is(err, wire.InvalidRecord) works.
type ErrorCode int16

// String returns Kafka's name for the code, such as "CORRUPT_MESSAGE".
func (c ErrorCode) String() string {
	switch known := kerr.TypedErrorForCode(int16(c)); {
	case c == None:
		return "NONE"
	case c == NotLeaderOrFollower:
		return "NOT_LEADER_OR_FOLLOWER" // kerr has its name from before Kafka 2.6
	case known.Code == int16(c):
		return known.Message
	}
	return "Kafka error " + strconv.Itoa(int(c))
}

// Error returns the same as String.
func (c ErrorCode) Error() string { return c.String() }

// Retriable reports whether the same request may succeed later, as Kafka's own client judges it.
func (c ErrorCode) Retriable() bool {
	switch c {
	case None, BrokerNotAvailable: // kerr differs from Kafka in this code and the next three
		return false
	case ConcurrentTransactions, ShareSessionNotFound, InvalidShareSessionEpoch:
		return true
	default:
		return kerr.TypedErrorForCode(int16(c)).Retriable
	}
}

// Err returns nil for [None], and otherwise the code.
func (c ErrorCode) Err() error {
	if c == None {
		return nil
	}
	return c
}

// Error is an error code with an explanation that is fit to send to a client.
type Error struct {
	Code    ErrorCode
	Message string
}

// Errorf returns an [*Error] with a formatted message.
func Errorf(code ErrorCode, format string, arguments ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, arguments...)}
}

// Error returns the code's name and the message.
func (e *Error) Error() string { return e.Code.String() + ": " + e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// CodeOf returns the code that err carries: [None] for nil, and
// [UnknownServerError] for an error without one.
func CodeOf(err error) ErrorCode {
	if err == nil {
		return None
	}
	if code, ok := errors.AsType[ErrorCode](err); ok {
		return code
	}
	return UnknownServerError
}
