package proxy

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/reactor"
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

// A listener with no host takes both families, and its address then reads [::], which bound again would take only IPv6.
// Loopback sockets stand in for the ports, so that the test opens none to the network.
func TestBrokersPortsOfAListenerWithNoHostHaveNoHost(t *testing.T) {
	upstream, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = upstream.Close() }()
	p, err := New(startReactor(t), Config{Upstream: Upstream{Nodes: map[int32]string{7: upstream.Addr().String()}}})
	must(t, err)
	defer p.Close()
	asked := make(chan string, 2)
	inherit := func(_, address string) (*os.File, error) {
		asked <- address
		standIn, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		must(t, err)
		defer func() { _ = standIn.Close() }()
		return standIn.File()
	}
	_, _, err = p.Listen(Listener{Kafka: &handlers.Listener{Name: "front"}, Address: ":9092", Reactor: reactor.ListenerConfig{Inherit: inherit}})
	must(t, err)
	if bootstrap, broker := <-asked, <-asked; bootstrap != ":9092" || broker != ":9100" {
		t.Errorf("it bound %s and %s", bootstrap, broker)
	}
}
