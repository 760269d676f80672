// Command reactor serves the trivial handler through Headgate's loops, ring and workers, with their defaults.
package main

import (
	"errors"
	"flag"

	"github.com/headgate-kafka/headgate/bench/internal/frames"
	"github.com/headgate-kafka/headgate/bench/servers/internal/trivial"
	"github.com/headgate-kafka/headgate/reactor"
)

var errShortFrame = errors.New("the frame has no correlation id")

func main() {
	config := reactor.DefaultConfig()
	flag.IntVar(&config.Loops, "loops", config.Loops, "event loops")
	flag.IntVar(&config.Workers, "workers", config.Workers, "workers")
	flag.IntVar(&config.QueuedRequests, "queued-requests", config.QueuedRequests, "entries in the ring")
	flag.DurationVar(&config.BusyPoll, "busy-poll", config.BusyPoll, "how long to spin before parking")
	trivial.Main(func(address string) error { return serve(config, address) })
}

func serve(config reactor.Config, address string) error {
	server, err := reactor.New(config)
	if err != nil {
		return err
	}
	listener, err := server.NewListener(reactor.ListenerConfig{Name: "bench", NewSession: reactor.Stateless(answer)})
	if err != nil {
		return err
	}
	if _, err := listener.Bind(address); err != nil {
		return err
	}
	listener.Start()
	select {}
}

func answer(request *reactor.Request) {
	frame := request.Frame()
	if len(frame) < frames.HeadBytes {
		request.Close(errShortFrame)
		return
	}
	request.Reply(append(append(request.Buffer(), trivial.CorrelationID(frame)...), trivial.Response...))
}
