//go:build linux

// Command relay is the floor for a proxy of small requests: it copies bytes on one bare epoll loop.
package main

import (
	"flag"

	"github.com/headgate-kafka/headgate/bench/servers/internal/bareloop"
	"github.com/headgate-kafka/headgate/bench/servers/internal/trivial"
)

func main() {
	upstream := flag.String("upstream", "", "IPv4 host:port to relay to")
	trivial.Main(func(address string) error { return bareloop.Relay(address, *upstream) })
}
