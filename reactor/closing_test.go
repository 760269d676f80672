package reactor

import (
	"testing"
	"time"
)

func TestCloseAfterASilenceKeepsTheRepliesThatTheKernelHolds(t *testing.T) {
	reply := noise(1, 200<<10)
	config := handle(func(r *Request) { r.Reply([]byte(reply)) })
	config.SendBufferBytes = 1 << 20
	s := serve(t, Config{}, config)
	c := s.connect()
	c.send("first")
	s.awaitSilence(lingerTime)
	s.eachConn((*Conn).beginDrain)
	eventually(t, "the close", func() (closed bool) {
		closed = true
		s.eachConn(func(c *Conn) { closed = c.phase >= closing })
		return closed
	})
	s.eachConn(func(*Conn) {}) // a turn later
	c.send("too late")
	c.expect(reply)
	c.expectEnd()
}

func TestIdleTimeoutSparesAReplyThatComesInTheSameTurn(t *testing.T) {
	const idle = 5 * time.Millisecond
	config, requests := parked(false)
	s := serve(t, Config{Loops: 1}, config)
	c := s.connect()
	c.send("park")
	r := receive(t, requests)
	eventually(t, "the loop to have the request", func() (parked bool) {
		s.eachConn(func(c *Conn) { parked = c.driver.(*pipeline).inFlight == 1 })
		return parked
	})
	s.SetLimits(Limits{IdleTimeout: idle})
	s.Loop().Post(func() {
		r.Reply([]byte("late"))
		time.Sleep(3 * idle) // a slow turn: the next finds both the reply and the timer due
	})
	c.expect("late")
	c.expectEnd()
}

func TestFrameThatCanNeverBeFinishedGivesUpTheExemption(t *testing.T) {
	config, requests := parked(true)
	s := serve(t, Config{RequestMemoryBytes: 1 << 20}, config)
	body := noise(1, 2<<20)
	quitter := s.connect()
	quitter.write(frames("park", body)[:1<<20])
	defer receive(t, requests).NoReply()
	must(t, quitter.tcp.CloseWrite())
	s.awaitReceived(1 << 20)
	s.connect().roundTrip(body)
}
