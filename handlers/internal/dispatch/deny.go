package dispatch

import (
	"fmt"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/wire"
)

// deniedBodyDivisor gives the part of the listener's limit that a denied request,
// other than Produce, may have and get an answer. The proxy builds such answers on
// all of its workers at once.
const deniedBodyDivisor = 8

// AppendDenial appends the response, header included, with which Kafka refuses
// a client that may not use an API: an authorization error for each thing that
// the request names. It does not block.
//
// An error means that there is no such response, and that the connection must
// close: the request does not parse, or is too large to decode, or is
// a Produce with acks=0, for which closing is Kafka's only way to say no.
func AppendDenial(dst []byte, listener *handlers.Listener, header wire.RequestHeader, body []byte) ([]byte, error) {
	if header.Key != wire.Produce && len(body) > MaxDecodedBytes(listener)/deniedBodyDivisor {
		return nil, fmt.Errorf("%v is denied by deny.apis, and at %d bytes is too large to answer", header.Key, len(body))
	}
	reply, err := refusal.Append(dst, header, body, refusal.Reason{Message: header.Key.String() + " is denied by Headgate's deny.apis setting"})
	if err != nil {
		return nil, fmt.Errorf("%v is denied by deny.apis: %w", header.Key, err)
	}
	return reply, nil
}
