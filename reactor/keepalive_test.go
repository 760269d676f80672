package reactor

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestBothLegsOfARelayAreKeptAlive(t *testing.T) {
	upstream := serve(t, Config{}, handle(echo))
	s := serve(t, Config{}, relayTo(DialConfig{Address: upstream.address}))
	s.connect().roundTrip("connected")
	legs := 0
	s.eachConn(func(c *Conn) {
		legs++
		for _, option := range [][2]int{{unix.SOL_SOCKET, unix.SO_KEEPALIVE}, {unix.IPPROTO_TCP, unix.TCP_NODELAY}} {
			if value, err := unix.GetsockoptInt(c.transport.FD(), option[0], option[1]); err != nil || value == 0 {
				t.Errorf("accepted: %v: option %v is %d, %v", c.accepted(), option, value, err)
			}
		}
	})
	if legs != 2 {
		t.Fatalf("saw %d connections", legs)
	}
}
