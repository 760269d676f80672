package network

import (
	"net"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestIdleConnectionsCostNoGoroutineAndUnderAKibibyte(t *testing.T) {
	const connections, atOnce = 10_000, 100
	server := harness.Start(t, harness.Options{WithoutRace: true})
	harness.Must(t, server.Reload("")) // The last goroutines start after "serving" is logged, and before a reload is.
	goroutines, before := server.Goroutines(), server.ResidentBytes()

	// Each connection has made a request, as real ones have, before it falls idle.
	for range connections / atOnce {
		var clients []*client
		for range atOnce {
			c := dial(t, server.Address())
			socket, _ := c.Conn.(*net.TCPConn)
			harness.Must(t, socket.SetLinger(0)) // No TIME_WAIT, which would leave other tests short of ports.
			harness.Must(t, c.send(pingRequest()))
			clients = append(clients, c)
		}
		for _, c := range clients {
			harness.Must(t, c.pong())
		}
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
