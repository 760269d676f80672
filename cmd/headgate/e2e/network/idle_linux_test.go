package network

import (
	"net"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestIdleConnectionsCostNoGoroutineAndUnderAKibibyte(t *testing.T) {
	const connections, atOnce = 10_000, 100
	server := harness.Start(t, harness.Options{WithoutRace: true})
	// Each connection has made a request, as real ones have, before it falls idle.
	connectSome := func() (clients []*client) {
		for range atOnce {
			c := dial(t, server.Address())
			socket, _ := c.Conn.(*net.TCPConn)
			must(t, socket.SetLinger(0)) // No TIME_WAIT, which would leave other tests short of ports.
			must(t, c.send(pingRequest()))
			clients = append(clients, c)
		}
		for _, c := range clients {
			must(t, c.pong())
		}
		return clients
	}

	// The baseline is a server that has worked: a new one has yet to touch its code,
	// its read buffers and the heap that Go fills before it first collects.
	for range connections / 2 / atOnce {
		for _, c := range connectSome() {
			must(t, c.Close())
		}
	}
	waitForMetric(t, server, 0, "headgate_connections")
	goroutines, before := server.Goroutines(), server.ResidentBytes()

	for range connections / atOnce {
		connectSome()
	}
	waitForMetric(t, server, connections, "headgate_connections")
	each := (server.ResidentBytes() - before) / connections
	t.Logf("%d goroutines, and %d bytes for each connection", goroutines, each)
	if each > 1024 {
		t.Errorf("each idle connection costs %d bytes, want at most 1024", each)
	}
	// A scrape's own goroutines come and go.
	harness.Eventually(t, "as few goroutines as with no connection", func() bool { return server.Goroutines() <= goroutines })
}
