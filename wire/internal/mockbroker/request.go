package mockbroker

import (
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// A Request is one that a node has received. Replies are written in the order in which the test gives them.
type Request struct {
	Node   int32
	Header wire.RequestHeader
	Body   kmsg.Request
	socket net.Conn
}

func decode(frame []byte) (*Request, error) {
	header, body, err := wire.ReadRequestHeader(frame)
	if err != nil {
		return nil, err
	}
	request := &Request{Header: header, Body: kmsg.RequestForKey(int16(header.Key))}
	request.Body.SetVersion(header.Version)
	return request, wire.Decode(request.Body, body)
}

// Reply answers in the header's version and with its correlation id, both of which the test may change first.
func (r *Request) Reply(response kmsg.Response) { r.Write(r.Frame(response)) }

// Frame returns what Reply would write.
func (r *Request) Frame(response kmsg.Response) []byte {
	response.SetVersion(r.Header.Version)
	frame, start := wire.BeginFrame(nil)
	frame = wire.AppendResponse(frame, r.Header.CorrelationID, response)
	wire.EndFrame(frame, start)
	return frame
}

// Write sends raw bytes. That the client may have gone is no error.
func (r *Request) Write(data []byte) { _, _ = r.socket.Write(data) }

// HangUp closes the request's connection.
func (r *Request) HangUp() { _ = r.socket.Close() }
