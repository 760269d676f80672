package dispatch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// Call is one request, as its handler sees it. The Call, its Body and its
// header's ClientID are valid only until the handler returns. To answer after
// that, keep the Request or what [Call.Later] returns.
type Call struct {
	*reactor.Request
	Header wire.RequestHeader
	Body   []byte

	session *session
	review  gate.Review // nil unless the gate must see the response
}

// Listener returns the listener on which the request arrived.
func (c *Call) Listener() *handlers.Listener { return c.session.listener }

// Principal names the client as Kafka does.
func (c *Call) Principal() string { return c.session.client.Principal() }

// Begin returns the request's buffer with the response header in it. Append the
// body, and pass the whole to Reply.
func (c *Call) Begin() []byte {
	return wire.AppendResponseHeader(c.Buffer(), c.Header.Key, c.Header.Version, c.Header.CorrelationID)
}

// Reply ends the request with a response, header included.
func (c *Call) Reply(response []byte) { c.Later().send(response) }

// Malformed ends a request whose body does not parse, by closing the connection.
func (c *Call) Malformed(err error) {
	c.Close(c.session.client.Blame(fmt.Errorf("malformed request: %w", err)))
}

// Later returns a way to answer that outlives the handler.
func (c *Call) Later() Later {
	return Later{request: c.Request, review: c.review, version: c.Header.Version, correlationID: c.Header.CorrelationID}
}

// Later answers one request. It holds no frame and no worker.
type Later struct {
	request       *reactor.Request
	review        gate.Review
	version       int16
	correlationID int32
}

// Reply sets the response's version and sends it. Call it once, from any
// goroutine. It does not block, and does not keep the response.
func (l Later) Reply(response kmsg.Response) {
	response.SetVersion(l.version)
	l.send(wire.AppendResponse(l.request.Buffer(), l.correlationID, response))
}

func (l Later) send(response []byte) {
	var err error
	if l.review != nil {
		response, err = l.review(response)
	}
	if err != nil {
		l.request.Close(err)
		return
	}
	l.request.Reply(response)
}
