// Command goroutine is the baseline with a goroutine per connection: one read and one write per turn, into
// buffers that it keeps.
package main

import (
	"net"

	"github.com/headgate-kafka/headgate/bench/internal/frames"
	"github.com/headgate-kafka/headgate/bench/servers/internal/trivial"
)

const readBytes = 4 << 10 // bufio's default

func main() { trivial.Main(serve) }

func serve(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	for {
		connection, err := listener.Accept()
		if err != nil {
			return err
		}
		go answer(connection)
	}
}

func answer(connection net.Conn) {
	defer func() { _ = connection.Close() }()
	var cutter frames.Cutter
	input, output := make([]byte, readBytes), []byte(nil)
	for {
		count, err := connection.Read(input)
		if err != nil {
			return
		}
		output = trivial.AppendReplies(output[:0], &cutter, input[:count])
		if len(output) == 0 {
			continue
		}
		if _, err := connection.Write(output); err != nil {
			return
		}
	}
}
