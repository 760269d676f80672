package reactor

import (
	"context"
	"strings"
	"testing"
	"time"
)

// cuedSession wants a cue once it has been sent a patience, as in "1h".
type cuedSession struct {
	statelessSession
	patience time.Duration
	shown    chan<- string
}

func (s *cuedSession) Handle(r *Request) {
	if wanted, err := time.ParseDuration(string(r.Frame())); err == nil {
		s.patience = wanted
		echo(r)
	} else {
		s.statelessSession.Handle(r)
	}
}

func (s *cuedSession) CuePatience() time.Duration { return s.patience }

func (s *cuedSession) IsCue(frame []byte) bool {
	s.shown <- string(frame)
	return string(frame) == "cue"
}

func serveCued(t *testing.T, handler func(*Request)) (_ *testServer, shown <-chan string) {
	frames := make(chan string, 16)
	return serve(t, Config{}, ListenerConfig{NewSession: func(*Peer) Session {
		return &cuedSession{statelessSession: handler, shown: frames}
	}}), frames
}

func TestACuedConnectionOutlastsQuiesceAndCloseUntilItsCue(t *testing.T) {
	s, shown := serveCued(t, echo)
	plain, cued := s.connect(), s.connect()
	plain.roundTrip("hello")
	cued.roundTrip("1h")
	must(t, s.listener.Quiesce(context.Background(), time.Hour))
	plain.expectEnd()
	closed := make(chan error, 1)
	go func() { closed <- s.listener.Close(context.Background()) }()
	large := strings.Repeat("cue", 100<<10) // It takes several reads.
	cued.send("early", large)
	if receive(t, shown) != "early" || receive(t, shown) != large {
		t.Error("the session was shown other frames than were sent")
	}
	cued.send("cue")
	if last := receive(t, shown); last != "cue" {
		t.Errorf("the session was shown %q", last)
	}
	cued.expectEnd()
	must(t, receive(t, closed))
}

// Loops begin their drains one after another, so a client can react to one connection's end before the next has heard of any.
func TestACueThatArrivesAheadOfTheDrainIsNotAnswered(t *testing.T) {
	s, _ := serveCued(t, echo)
	cued := s.connect()
	cued.roundTrip("1h")
	s.listener.quiescing.Store(true)
	cued.send("cue")
	cued.expectEnd()
}

func TestACueBehindAStartedRequestEndsTheConnectionAfterItsReply(t *testing.T) {
	started := make(chan *Request, 2)
	s, _ := serveCued(t, func(r *Request) { started <- r })
	cued := s.connect()
	cued.roundTrip("1h")
	cued.send("slow", "cue")
	slow := receive(t, started)
	eventually(t, "the worker to give the connection back", func() (back bool) {
		s.eachConn(func(c *Conn) {
			p, is := c.driver.(*pipeline)
			back = is && !p.running
		})
		return back
	})
	quiesced := make(chan error, 1)
	go func() { quiesced <- s.listener.Quiesce(context.Background(), time.Hour) }()
	eventually(t, "the Quiesce to begin", s.listener.quiescing.Load)
	slow.Reply([]byte("done"))
	cued.expect("done")
	cued.expectEnd()
	must(t, receive(t, quiesced))
	if len(started) > 0 {
		t.Error("the cue was handled")
	}
}

func TestTheWaitForACueEndsWithoutOne(t *testing.T) {
	for name, test := range map[string]struct {
		patience string
		act      func(*testClient)
	}{
		"patience":     {"10ms", (*testClient).expectEnd},
		"hang-up":      {"1h", func(c *testClient) { must(c.t, c.Close()) }},
		"a wrong size": {"1h", func(c *testClient) { c.write([]byte{0xff, 0xff, 0xff, 0xff}); c.expectEnd() }},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := serveCued(t, echo)
			cued := s.connect()
			cued.roundTrip(test.patience)
			must(t, s.listener.Quiesce(context.Background(), time.Hour))
			test.act(cued)
			s.awaitConnections(0)
		})
	}
}
