package network

import (
	"net"
	"strconv"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestWildcardListenerBehindABalancerAdvertisesTheAddressDialled(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		port := harness.FreePorts(t, 32)
		// An empty advertised host is what a wildcard listener has, without leaving loopback.
		b.start(t, "proxy.protocol.trusted.addresses=127.0.0.1\nadvertised.listeners=PLAINTEXT://:0\nlisteners=PLAINTEXT://"+harness.Loopback(port))
		// The balancer's address is only ever text in the header.
		through := func(port int) *client {
			c := dial(t, harness.Loopback(port))
			harness.Must(t, c.write([]byte("PROXY TCP4 127.0.0.2 127.0.0.77 4321 443\r\n")))
			return c
		}
		broker := metadata(t, through(port)).Brokers[0]
		want := "127.0.0.77:443"
		if b.cluster != nil { // A header names one port, and each broker has its own.
			want = "127.0.0.77:" + strconv.Itoa(port+1+int(broker.NodeID))
			harness.Must(t, through(int(broker.Port)).ping())
		}
		if got := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))); got != want {
			t.Errorf("it advertises %s, want %s", got, want)
		}
	})
}
