package reactor

import (
	"testing"
	"time"
)

func TestConnectionsTimersMoveWithItAndEndWithIt(t *testing.T) {
	const count = 8
	fired := make(chan int, 1)
	s := serve(t, Config{}, ListenerConfig{NewProtocol: func(c *Conn) Protocol {
		var ticker *Timer
		ticker = c.NewTimer(func() {
			if c.Peer().loggedIn.Load() {
				fired <- c.LoopID()
				c.NewTimer(func() { t.Error("a timer fired after the close") }).Reset(0)
				panic("a bug")
			}
			ticker.Reset(time.Millisecond)
		})
		ticker.Reset(time.Millisecond)
		c.SetTimer(time.Hour) // is a timer of its own
		return recorder{make(chan Event, 16), make(chan error, 1)}
	}})
	for range count {
		s.connect()
	}
	eventually(t, "all to be served", func() bool { return len(s.listener.Peers()) == count })
	must(t, s.SetLoops(1))
	s.awaitSpread(1, count)
	for _, peer := range s.listener.Peers() {
		peer.MarkLoggedIn()
		if loop := receive(t, fired); loop != 0 {
			t.Errorf("it fired on loop %d", loop)
		}
	}
	s.awaitConnections(0)
}
