// Command netpoll is the baseline on netpoll's EventLoop: it reads without copying, and flushes once per turn.
package main

import (
	"context"

	"github.com/cloudwego/netpoll"

	"github.com/headgate-kafka/headgate/bench/internal/frames"
	"github.com/headgate-kafka/headgate/bench/servers/internal/trivial"
)

type sessionKey struct{}

type session struct {
	cutter frames.Cutter
	output []byte
}

func main() { trivial.Main(serve) }

func serve(address string) error {
	listener, err := netpoll.CreateListener("tcp", address)
	if err != nil {
		return err
	}
	loop, err := netpoll.NewEventLoop(answer, netpoll.WithOnPrepare(func(netpoll.Connection) context.Context {
		return context.WithValue(context.Background(), sessionKey{}, &session{})
	}))
	if err != nil {
		return err
	}
	return loop.Serve(listener)
}

func answer(ctx context.Context, connection netpoll.Connection) error {
	s, reader, writer := ctx.Value(sessionKey{}).(*session), connection.Reader(), connection.Writer()
	data, err := reader.Next(reader.Len())
	if err != nil {
		return err
	}
	s.output = trivial.AppendReplies(s.output[:0], &s.cutter, data)
	if err := reader.Release(); err != nil {
		return err
	}
	if _, err := writer.WriteBinary(s.output); err != nil {
		return err
	}
	return writer.Flush()
}
