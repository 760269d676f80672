package reactor_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net"

	"github.com/headgate-kafka/headgate/reactor"
)

// A server that answers each frame with the same in capitals.
func Example() {
	server, err := reactor.New(reactor.Config{})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := server.NewListener(reactor.ListenerConfig{
		NewSession: reactor.Stateless(func(request *reactor.Request) {
			request.Reply(bytes.ToUpper(request.Frame()))
		}),
	})
	if err != nil {
		log.Fatal(err)
	}
	port, err := listener.Bind("127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	listener.Start()

	client, err := net.Dial("tcp", port.Address().String())
	if err != nil {
		log.Fatal(err)
	}
	if _, err := client.Write([]byte("\x00\x00\x00\x05hello")); err != nil {
		log.Fatal(err)
	}
	reply := make([]byte, 9)
	if _, err := io.ReadFull(client, reply); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q\n", reply)

	if err := client.Close(); err != nil {
		log.Fatal(err)
	}
	if err := server.Shutdown(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: "\x00\x00\x00\x05HELLO"
}
