//go:build linux

// Command epoll is the baseline that answers in place on one bare epoll loop.
package main

import (
	"github.com/headgate-kafka/headgate/bench/servers/internal/bareloop"
	"github.com/headgate-kafka/headgate/bench/servers/internal/trivial"
)

func main() {
	trivial.Main(func(address string) error {
		return bareloop.Serve(address, func([]byte) []byte { return trivial.Response })
	})
}
