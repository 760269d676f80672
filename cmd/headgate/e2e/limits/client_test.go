package limits

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

const prefixBytes = 4

// client is one connection, with one request at a time.
type client struct {
	socket net.Conn
	peer   string // its address, as the server sees it
}

// closedError says that the server closed a connection.
type closedError struct{ peer string }

func (e *closedError) Error() string { return "the connection from " + e.peer + " was closed" }

func (x *trial) dial() *client      { return x.dialAddress(x.server.Address()) }
func (x *trial) dialTried() *client { return x.dialAddress(x.server.Listeners["TRIED"]) }

func (x *trial) dialAddress(address string) *client {
	socket := harness.Dial(x, address)
	return &client{socket: socket, peer: socket.LocalAddr().String()}
}

func (c *client) close() { _ = c.socket.Close() }

// write leaves errors to the read that follows: the server may answer or close before it has read everything.
func (c *client) write(data []byte) {
	_ = c.socket.SetWriteDeadline(time.Now().Add(harness.Patience))
	_, _ = c.socket.Write(data)
}

func (c *client) send(request kmsg.Request) { c.write(frameOf(request)) }

func (c *client) read(into []byte, patience time.Duration) error {
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	_, err := io.ReadFull(c.socket, into)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return &closedError{c.peer}
	}
	return err
}

// expectSilence listens briefly, as no event says "not yet". A slow machine cannot make it fail.
func (x *trial) expectSilence(c *client) {
	x.Helper()
	if err := c.read(make([]byte, 1), 200*time.Millisecond); !errors.Is(err, os.ErrDeadlineExceeded) {
		x.Fatalf("got %v, want the client to wait", err)
	}
}

func (c *client) readFrame() ([]byte, error) {
	var prefix [prefixBytes]byte
	if err := c.read(prefix[:], harness.Patience); err != nil {
		return nil, err
	}
	frame := make([]byte, binary.BigEndian.Uint32(prefix[:]))
	return frame, c.read(frame, harness.Patience)
}

func receive[Response kmsg.Response](c *client, request kmsg.Request) (Response, error) {
	response, _ := request.ResponseKind().(Response)
	frame, err := c.readFrame()
	if err != nil {
		return response, err
	}
	_, body, err := wire.ReadResponseHeader(frame, wire.APIKey(request.Key()), request.GetVersion())
	return response, errors.Join(err, wire.Decode(response, body))
}

func ask[Response kmsg.Response](c *client, request kmsg.Request) (Response, error) {
	c.send(request)
	return receive[Response](c, request)
}

func mustAsk[Response kmsg.Response](x *trial, c *client, request kmsg.Request) Response {
	x.Helper()
	response, err := ask[Response](c, request)
	x.must(err)
	return response
}

// answered reports only whether a response came.
func (c *client) answered(request kmsg.Request) error {
	c.send(request)
	return c.awaitAnswer()
}

func (c *client) awaitAnswer() error {
	_, err := c.readFrame()
	return err
}

func (c *client) ping() error { return c.answered(&kmsg.ApiVersionsRequest{}) }

func frameOf(request kmsg.Request) []byte {
	return framed(wire.AppendRequest(nil, 1, "limits", request))
}

func framed(frame []byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame)
}

func errorOf(code int16) error { return wire.ErrorCode(code).Err() }

// fit calls build with more or less padding, until it reports the wanted size.
func fit(size int, build func(padding int) int) {
	padding := max(0, size-1024)
	for range 4 { // The lengths of lengths change with the padding.
		lacking := size - build(padding)
		if lacking == 0 {
			return
		}
		padding += lacking
	}
	panic("no padding gives that size")
}

// padTags makes size return the wanted size, by a tagged field that nobody knows.
func padTags(tags *kmsg.Tags, want int, size func() int) {
	fit(want, func(padding int) int {
		tags.Set(99, make([]byte, padding))
		return size()
	})
}

// withFrameSize pads a request, whose tags those are, to a size without its prefix.
func withFrameSize(size int, request kmsg.Request, tags *kmsg.Tags) kmsg.Request {
	padTags(tags, size, func() int { return len(frameOf(request)) - prefixBytes })
	return request
}

func withBodySize(size int, request kmsg.Request, tags *kmsg.Tags) kmsg.Request {
	padTags(tags, size, func() int { return len(request.AppendTo(nil)) })
	return request
}
