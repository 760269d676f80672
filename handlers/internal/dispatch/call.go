package dispatch

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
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
	later   Later
	rest    Resumer // nil unless the handler has yielded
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
func (c *Call) Reply(response []byte) { c.later.Send(response) }

// NoReply ends a request that expects no response.
func (c *Call) NoReply() {
	if c.later.cause != nil {
		c.Close(c.later.cause)
	} else {
		c.Request.NoReply()
	}
}

// Malformed ends a request whose body does not parse, by closing the connection.
func (c *Call) Malformed(err error) {
	c.Close(c.session.client.Blame(fmt.Errorf("malformed request: %w", err)))
}

// Resumer is the rest of a handler that has yielded.
type Resumer interface{ Resume(*Call) }

// Yield is [reactor.Request.Yield]. The Call stays valid until rest has returned.
func (c *Call) Yield(rest Resumer) {
	c.rest = rest
	c.Request.Yield((*yieldedCall)(c))
}

type yieldedCall Call

func (y *yieldedCall) Resume() {
	y.rest.Resume((*Call)(y))
	(*Call)(y).recycle()
}

// Later returns a way to answer that outlives the handler.
func (c *Call) Later() Later { return c.later }

// Later answers one request, by one of its methods, once, from any goroutine. It holds no frame and no worker.
type Later struct {
	request       *reactor.Request // nil for a question of the gate's
	review        gate.Review      // nil unless the gate must see the whole response
	receipt       gate.Receipt
	record        *record // may be nil
	cause         error   // to close with, after a request that has no response
	key           wire.APIKey
	version       int16 // that the handler answers in
	askedVersion  int16 // that the client gets, after a review
	correlationID int32
}

// Reply sets the response's version and sends it. It does not block, and does not keep the response.
func (l Later) Reply(response kmsg.Response) {
	var buffer []byte
	if l.request != nil {
		buffer = l.request.Buffer()
	}
	response.SetVersion(l.version)
	l.Send(wire.AppendResponse(buffer, l.correlationID, response))
}

// Close ends the request by closing the connection.
func (l Later) Close(cause error) { l.request.Close(cause) }

// SendSuccess is Send for a response that holds no error code, and so need not be read for the metrics.
func (l Later) SendSuccess(response []byte) {
	if l.record == nil || l.review != nil || l.receipt.Wanted() {
		l.Send(response)
		return
	}
	l.record.SeeSuccess(response)
	l.record.AddResponseBytes(metrics.PrefixBytes + len(response))
	l.request.Reply(response)
}

// Send takes a response with its header, and may change it.
func (l Later) Send(response []byte) {
	var err error
	if l.review != nil {
		response, err = l.review(response)
	}
	switch {
	case l.request == nil:
	case err != nil:
		l.request.Close(err)
	default:
		l.stamp(response, len(response))
		l.record.respond(response)
		l.request.Reply(response)
	}
}

// SendParts is Send for a response with regions of files. Its first part must hold all that precedes the topics.
// Call it on a worker, since it may read the files.
func (l Later) SendParts(parts []reactor.Part) {
	size := 0
	for _, part := range parts {
		size += len(part.Bytes) + int(part.Length)
	}
	if l.review == nil {
		l.stamp(parts[0].Bytes, size)
		l.record.respondInParts(parts, size)
		l.request.ReplyParts(parts...)
		return
	}
	response, err := make([]byte, 0, size), error(nil)
	for _, part := range parts {
		response = append(response, part.Bytes...)
		if start := len(response); part.File != nil {
			response = response[:start+int(part.Length)]
			if read, readErr := part.File.ReadAt(response[start:], part.Offset); read < int(part.Length) {
				err = readErr
			}
			part.File.Release()
		}
	}
	if err != nil {
		l.Close(err)
		return
	}
	l.Send(response)
}

func (l Later) stamp(start []byte, size int) {
	if l.receipt.Wanted() {
		l.receipt.Stamp(l.key, l.askedVersion, start, size)
		l.request.Mute(min(l.receipt.Throttle(), maxMute))
	}
}
