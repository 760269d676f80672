package mockbroker

import (
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// A Request is one that a node has received. Its reply waits for those to the requests before it.
type Request struct {
	Node   int32
	Header wire.RequestHeader
	Body   kmsg.Request

	answers *answerQueue
	reply   []byte
}

// An answerQueue keeps a connection's replies in order, as a broker does.
type answerQueue struct {
	socket  net.Conn
	mu      sync.Mutex
	waiting []*Request
}

func (q *answerQueue) expect(request *Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, request)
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
func (r *Request) Reply(response kmsg.Response) {
	q := r.answers
	q.mu.Lock()
	defer q.mu.Unlock()
	for r.reply = r.Frame(response); len(q.waiting) > 0 && q.waiting[0].reply != nil; q.waiting = q.waiting[1:] {
		r.Write(q.waiting[0].reply)
	}
}

// Frame returns what Reply would write.
func (r *Request) Frame(response kmsg.Response) []byte {
	response.SetVersion(r.Header.Version)
	frame, start := wire.BeginFrame(nil)
	frame = wire.AppendResponse(frame, r.Header.CorrelationID, response)
	wire.EndFrame(frame, start)
	return frame
}

// Write sends raw bytes at once. That the client may have gone is no error.
func (r *Request) Write(data []byte) { _, _ = r.answers.socket.Write(data) }

// HangUp closes the request's connection.
func (r *Request) HangUp() { _ = r.answers.socket.Close() }
