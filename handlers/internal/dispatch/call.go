package dispatch

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const principalPrefix = "User:"

// Call is one request, as its handler sees it. The Call, its Body and its
// header's ClientID are valid only until the handler returns. To answer after
// that, keep the Request or what [Call.Later] returns.
type Call struct {
	*reactor.Request
	Header wire.RequestHeader
	Body   []byte

	session *session
}

// Listener returns the listener on which the request arrived.
func (c *Call) Listener() *handlers.Listener { return c.session.listener }

// Principal names the client as Kafka does: "User:" and then its SASL user, or
// else the subject of its verified certificate. Otherwise it is [handlers.Anonymous].
func (c *Call) Principal() string {
	if login := c.session.login; login != nil {
		return login.Principal()
	}
	state := c.session.peer.TLS()
	if state == nil || len(state.VerifiedChains) == 0 {
		return handlers.Anonymous
	}
	// The parsed Subject would put the parts in Go's order, not the certificate's.
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(state.VerifiedChains[0][0].RawSubject, &subject); err != nil {
		return handlers.Anonymous
	}
	return principalPrefix + subject.String()
}

// Begin returns the request's buffer with the response header in it. Append the
// body, and pass the whole to Reply.
func (c *Call) Begin() []byte {
	return wire.AppendResponseHeader(c.Buffer(), c.Header.Key, c.Header.Version, c.Header.CorrelationID)
}

// Malformed ends a request whose body does not parse, by closing the connection.
func (c *Call) Malformed(err error) {
	c.Close(c.session.blame(fmt.Errorf("malformed request: %w", err)))
}

// Later returns a way to answer that outlives the handler.
func (c *Call) Later() Later {
	return Later{request: c.Request, version: c.Header.Version, correlationID: c.Header.CorrelationID}
}

// Later answers one request. It holds no frame and no worker.
type Later struct {
	request       *reactor.Request
	version       int16
	correlationID int32
}

// Reply sets the response's version and sends it. Call it once, from any
// goroutine. It does not block, and does not keep the response.
func (l Later) Reply(response kmsg.Response) {
	response.SetVersion(l.version)
	l.request.Reply(wire.AppendResponse(l.request.Buffer(), l.correlationID, response))
}
