package proxy

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/handlers"
)

func TestAListenerAcceptsOnlyOnceItIsStarted(t *testing.T) {
	upstream, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = upstream.Close() }()
	p, err := New(startReactor(t), Config{Upstream: Upstream{Seeds: []string{upstream.Addr().String()}}})
	must(t, err)
	p.Close()
	listener, address, err := p.Listen(Listener{Kafka: &handlers.Listener{Name: "front"}, Address: "127.0.0.1:0"})
	must(t, err)
	conn := dial(t, address.String())
	_, err = conn.Write([]byte{0xff, 0xff, 0xff, 0xff}) // whoever reads this hangs up
	must(t, err)
	silent := func(wait time.Duration) bool {
		must(t, conn.SetReadDeadline(time.Now().Add(wait)))
		_, err := conn.Read(make([]byte, 1))
		return errors.Is(err, os.ErrDeadlineExceeded)
	}
	if !silent(200 * time.Millisecond) {
		t.Fatal("it was served before the start")
	}
	if listener.Start(); silent(time.Minute) {
		t.Fatal("it was not served after the start")
	}
}
