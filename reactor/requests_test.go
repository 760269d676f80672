package reactor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestPipelinedFramesOfAnySizeAreEchoedInOrder(t *testing.T) {
	for name, config := range map[string]Config{
		"defaults":    {},
		"tight":       {QueuedRequests: 1, MaxInFlight: 1, MaxUnsentBytes: 1, TurnBytes: 4096, RequestMemoryBytes: 1 << 20, ResponseMemoryBytes: 1 << 20},
		"busy polled": {BusyPoll: 50 * time.Microsecond},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, config, handle(echo))
			var clients sync.WaitGroup
			for seed := range uint64(16) {
				c := s.connect()
				clients.Go(func() { c.exchange(seed, 60, 1<<19) })
			}
			clients.Wait()
		})
	}
}

// A buffer that was taken back early would be poisoned, or be filled by another connection.
func TestBorrowedBytesLastUntilTheyAreSent(t *testing.T) {
	s := serve(t, Config{}, handle(func(r *Request) {
		body := r.Borrow(len(r.Frame()))
		copy(body, r.Frame())
		r.Reply(body)
	}))
	var clients sync.WaitGroup
	for seed := range uint64(8) {
		c := s.connect()
		clients.Go(func() { c.exchange(seed, 400, 2*maxReplyBufferBytes) })
	}
	clients.Wait()
}

func TestFrameSentAByteAtATime(t *testing.T) {
	s := serve(t, Config{}, handle(echo))
	c := s.connect()
	for i, b := range frames("a", "longer than a head") {
		c.write([]byte{b})
		s.awaitReceived(i + 1)
	}
	c.expect("a", "longer than a head")
}

func TestLaterRepliesKeepRequestOrder(t *testing.T) {
	config, requests := parked(true)
	c := serve(t, Config{}, config).connect()
	c.send("park", "park", "now", "park")
	first, second, fourth := receive(t, requests), receive(t, requests), receive(t, requests)
	fourth.Reply([]byte("4"))
	second.NoReply()
	first.Reply([]byte("1"))
	c.expect("1", "now", "4")
}

func TestParkedRequestHoldsBackTheNextButNoWorker(t *testing.T) {
	config, requests := parked(false)
	s := serve(t, Config{Workers: 1}, config)
	c := s.connect()
	c.send("park", "park")
	first := receive(t, requests)
	s.connect().roundTrip("other clients are served")
	if len(requests) != 0 {
		t.Fatal("the second request started before the first had ended")
	}
	first.Reply([]byte("1"))
	receive(t, requests).Reply([]byte("2"))
	c.expect("1", "2")
}

func TestRequestsInFlightAreLimited(t *testing.T) {
	config, requests := parked(true)
	s := serve(t, Config{MaxInFlight: 3}, config)
	c := s.connect()
	c.send(slices.Repeat([]string{"park"}, 4)...)
	started := []*Request{receive(t, requests), receive(t, requests), receive(t, requests)}
	s.connect().roundTrip("a whole turn later")
	if len(requests) != 0 {
		t.Fatal("a fourth request started")
	}
	started[0].Reply([]byte("x"))
	for _, r := range append(started[1:], receive(t, requests)) {
		r.Reply([]byte("x"))
	}
	c.expect("x", "x", "x", "x")
}

func TestRequestsWithoutRepliesAllTakeEffectThoughTheClientHangsUp(t *testing.T) {
	const count = 10000
	var handled atomic.Int32
	c := serve(t, Config{}, handle(func(r *Request) {
		handled.Add(1)
		r.NoReply()
	})).connect()
	c.write(append(frames(slices.Repeat([]string{"fire and forget"}, count)...), 0, 0, 0, 9, 'x'))
	must(t, c.Close())
	eventually(t, "every whole frame", func() bool { return handled.Load() == count })
}

func TestUnreadRequestsTakeEffectAfterAReset(t *testing.T) {
	handled, first := make(chan string, 8), make(chan *Request, 1)
	s := serve(t, Config{}, handle(func(r *Request) {
		if handled <- string(r.Frame()); string(r.Frame()) == "first" {
			first <- r
		} else {
			echo(r)
		}
	}))
	c := s.connect()
	c.send("first")
	r := receive(t, first)
	c.send("second", "third") // they stay in the kernel
	c.reset()
	r.Reply([]byte("to nobody"))
	s.awaitConnections(0)
	if got := []string{<-handled, receive(t, handled), receive(t, handled)}; !slices.Equal(got, []string{"first", "second", "third"}) {
		t.Fatalf("handled %q", got)
	}
}

func TestHalfCloseStillGetsEveryReply(t *testing.T) {
	config, requests := parked(false)
	c := serve(t, Config{}, config).connect()
	c.send("one", "park", "three")
	must(t, c.tcp.CloseWrite())
	receive(t, requests).Reply([]byte("two"))
	c.expect("one", "two", "three")
	c.expectEnd()
}

func TestLateReplyNeverReachesTheDescriptorsNextUser(t *testing.T) {
	config, requests := parked(false)
	s := serve(t, Config{Loops: 1}, config)
	old := s.connect()
	old.send("park")
	late := receive(t, requests)
	s.eachConn(func(c *Conn) { c.Abort(nil) })
	old.expectCut()
	s.awaitConnections(0)
	must(t, old.Close())
	c := s.connect()
	c.roundTrip("the same slot, and the lowest free descriptor")
	late.Reply([]byte("secret"))
	c.roundTrip("only mine")
}

type choosySession struct {
	closed chan struct{}
}

func (choosySession) Admit(size int, head []byte) error {
	if size > 100 && head[0] == 'x' {
		return errors.New("too large for its kind")
	}
	return nil
}

func (choosySession) Handle(r *Request) {
	switch string(r.Frame()) {
	case "panic":
		panic("a bug")
	case "close":
		r.Close(errors.New("as asked"))
	case "goodbye":
		r.ReplyAndClose([]byte("goodbye"), errors.New("as asked"))
	default:
		echo(r)
	}
}

func (s choosySession) Close() { s.closed <- struct{}{} }

func TestBadInputClosesOnlyItsConnectionAfterTheRepliesOwed(t *testing.T) {
	for _, test := range []struct {
		name, input, logged string
		replies             []string
	}{
		{name: "negative", input: "\xff\xff\xff\xfe", logged: "frame length -2 is negative"},
		{name: "zero", input: "\x00\x00\x00\x00", logged: "frame length is zero"},
		{name: "oversize", input: "\x00\x00\x04\x01", logged: "frame length 1025 is above the limit of 1024"},
		{name: "TLS", input: "\x16\x03\x01\x02\x00", logged: "sent TLS"},
		{name: "HTTP", input: "GET / HTTP/1.1\r\n", logged: "sent HTTP"},
		{name: "PROXY", input: "PROXY UNKNOWN\r\n", logged: "PROXY protocol header"},
		{name: "refused whole", input: string(frames(strings.Repeat("x", 101))), logged: "too large for its kind"},
		{name: "refused by its head", input: "\x00\x00\x04\x00xxxxxxxx", logged: "too large for its kind"},
		{name: "panic", input: string(frames("panic", "never")), logged: "its handler panicked: a bug"},
		{name: "close", input: string(frames("close", "never")), logged: "as asked"},
		{name: "reply and close", input: string(frames("goodbye", "never")), logged: "as asked", replies: []string{"goodbye"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			closed := make(chan struct{}, 2)
			s := serve(t, Config{MaxFrameBytes: 1024}, ListenerConfig{NewSession: func(*Peer) Session { return choosySession{closed} }})
			bystander, c := s.connect(), s.connect()
			largest := strings.Repeat("a", 1024)
			c.write(append(frames("owed", largest), test.input...))
			c.expect(append([]string{"owed", largest}, test.replies...)...)
			c.expectEnd()
			receive(t, closed)
			bystander.roundTrip("unharmed")
			log := s.log.String()
			if strings.Count(log, "closing a connection") != 1 || !strings.Contains(log, test.logged) || !strings.Contains(log, c.LocalAddr().String()) {
				t.Fatalf("want one line with the peer and %q", test.logged)
			}
		})
	}
}

func TestCloseDoesNotResetRepliesAwayWhileTheClientStillSends(t *testing.T) {
	reply := noise(1, 8<<20)
	c := serve(t, Config{}, handle(func(r *Request) { r.ReplyAndClose([]byte(reply), nil) })).connect()
	c.send("first", noise(2, 8<<20))
	c.expect(reply)
	c.expectEnd()
}

func TestWaitResumesOnceForEachReason(t *testing.T) {
	wakers := make(chan *Waker, 1)
	s := serve(t, Config{}, handle(func(r *Request) {
		timeout, _ := time.ParseDuration(string(r.Frame()))
		w := r.Wait(timeout, func(r *Request, reason WakeReason) { r.Reply(fmt.Append(nil, reason)) })
		if string(r.Frame()) == "early" {
			w.Wake()
		}
		wakers <- w
	}))
	c := s.connect()
	c.send("early")
	c.expect(fmt.Sprint(Woken))
	stale := receive(t, wakers)

	began := time.Now()
	c.send("20ms")
	stale.Wake()
	c.expect(fmt.Sprint(TimedOut))
	if waited := time.Since(began); waited < 20*time.Millisecond {
		t.Fatalf("timed out after %v", waited)
	}
	receive(t, wakers).Wake()

	c.send("1h")
	receive(t, wakers).Wake()
	c.expect(fmt.Sprint(Woken))

	c.send("1h")
	receive(t, wakers)
	must(t, c.tcp.CloseWrite())
	c.expect(fmt.Sprint(PeerClosed))
	c.expectEnd()
}

func TestWakeRacingWithTimeoutAndWaitingAgain(t *testing.T) {
	s := serve(t, Config{}, handle(func(r *Request) {
		body, rounds := slices.Clone(r.Frame()), 3
		var again func(*Request, WakeReason)
		again = func(r *Request, _ WakeReason) {
			if rounds--; rounds == 0 {
				r.Reply(body)
				return
			}
			time.AfterFunc(time.Duration(len(body))*20*time.Microsecond, r.Wait(time.Millisecond, again).Wake)
		}
		r.AllowNext()
		again(r, Woken)
	}))
	var clients sync.WaitGroup
	for seed := range uint64(8) {
		c := s.connect()
		clients.Go(func() { c.exchange(seed, 500, 200) })
	}
	clients.Wait()
}

func TestTimingSplitsEveryRequest(t *testing.T) {
	timings := make(chan Timing, 1)
	config := handle(func(r *Request) {
		r.SetKind(7)
		r.Wait(5*time.Millisecond, func(r *Request, _ WakeReason) { r.NoReply() })
	})
	config.Observe = func(timing Timing) { timings <- timing }
	serve(t, Config{}, config).connect().send("x")
	if got := receive(t, timings); got.Kind != 7 || got.Queue <= 0 || got.Handler < 5*time.Millisecond || got.Send <= 0 {
		t.Fatalf("got %+v", got)
	}
}

func TestBadConfigIsNamed(t *testing.T) {
	_, err := New(Config{Loops: -1, TurnBytes: maxTurnBytes + 1})
	if err == nil || !strings.Contains(err.Error(), "Loops is -1") || !strings.Contains(err.Error(), "TurnBytes is 4194305") {
		t.Fatalf("got %v", err)
	}
}
