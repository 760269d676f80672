// Command gnet is the baseline on gnet: it answers on the event loop, reads without copying, and writes once per turn.
package main

import (
	"github.com/panjf2000/gnet/v2"

	"github.com/headgate-kafka/headgate/bench/internal/frames"
	"github.com/headgate-kafka/headgate/bench/servers/internal/trivial"
)

// server runs on one event loop, as the benchmark gives it one CPU, so its connections share an output buffer.
type server struct {
	gnet.BuiltinEventEngine
	output []byte
}

func main() {
	trivial.Main(func(address string) error {
		// With ReusePort the loop accepts for itself, and there is no second poller.
		return gnet.Run(&server{}, "tcp://"+address,
			gnet.WithReuseAddr(true), gnet.WithNumEventLoop(1), gnet.WithReusePort(true), gnet.WithTCPNoDelay(gnet.TCPNoDelay))
	})
}

func (*server) OnOpen(connection gnet.Conn) ([]byte, gnet.Action) {
	connection.SetContext(&frames.Cutter{})
	return nil, gnet.None
}

func (s *server) OnTraffic(connection gnet.Conn) gnet.Action {
	data, err := connection.Next(-1)
	if err != nil {
		return gnet.Close
	}
	s.output = trivial.AppendReplies(s.output[:0], connection.Context().(*frames.Cutter), data)
	if len(s.output) == 0 {
		return gnet.None
	}
	if _, err := connection.Write(s.output); err != nil {
		return gnet.Close
	}
	return gnet.None
}
