package reactor

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

func (s *testServer) watchMemory() func() int64 {
	return watchPeak(func() int64 { return s.requestMemory.stats().Used + s.responseMemory.stats().Used })
}

func TestClientThatNeverReadsIsNoLongerRead(t *testing.T) {
	s := serve(t, Config{MaxUnsentBytes: 64 << 10}, handle(echo))
	peak := s.watchMemory()
	c, body := s.connect(), noise(1, 10000)
	written := c.flood(frames(body))
	s.connect().roundTrip("others are served")
	if got := peak(); got > 2<<20 {
		t.Errorf("%d bytes held", got)
	}
	c.expect(slices.Repeat([]string{body}, written/(prefixBytes+len(body)))...)
}

func TestStalledLargeFramesLeaveRoomForOthers(t *testing.T) {
	const pool, frameBytes, stallers = 16 << 20, 2 << 20, 200
	s := serve(t, Config{RequestMemoryBytes: pool, FrameStallTimeout: time.Hour}, handle(echo))
	peak := watchPeak(func() int64 { return s.requestMemory.stats().Used })
	most := frames(noise(1, frameBytes))[:frameBytes/4]
	var clients []*testClient
	var writers sync.WaitGroup
	for range stallers {
		c := s.connect()
		clients = append(clients, c)
		writers.Go(func() { _, _ = c.Write(most) }) // ends when c is closed
	}
	eventually(t, "the pool to fill", func() bool { return s.requestMemory.stats().Waiting > stallers*3/4 })
	c := s.connect()
	for _, size := range []int{1, 5000, 100_000, pool / 16 * 9 / 10} {
		c.roundTrip(noise(2, size))
	}
	if got := peak(); got > pool+2*frameBytes {
		t.Errorf("%d bytes held", got)
	}
	for _, c := range clients {
		c.reset()
	}
	writers.Wait()
	s.awaitConnections(1)
}

func TestFramesOfTenTimesThePoolAllFinish(t *testing.T) {
	const pool, senders = 4 << 20, 50
	body := noise(1, 10*pool/senders)
	s := serve(t, Config{RequestMemoryBytes: pool}, handle(func(r *Request) {
		if string(r.Frame()) == body {
			r.Reply([]byte("intact"))
		} else {
			r.Reply([]byte("damaged"))
		}
	}))
	peak := watchPeak(func() int64 { return s.requestMemory.stats().Used })
	frame := frames(body)
	var halfway, finished sync.WaitGroup
	halfway.Add(senders)
	for range senders {
		c := s.connect()
		finished.Go(func() {
			_, err := c.Write(frame[:40000]) // fits the kernel's buffers, so all get this far
			halfway.Done()
			if halfway.Wait(); err == nil {
				_, err = c.Write(frame[40000:])
			}
			if err != nil {
				t.Error(err)
			}
			c.check("intact")
		})
	}
	finished.Wait()
	if got := peak(); got > pool+2<<20 {
		t.Errorf("%d bytes held", got)
	}
}

func TestFrameLargerThanThePoolIsExempt(t *testing.T) {
	s := serve(t, Config{RequestMemoryBytes: 1 << 20}, handle(echo))
	var clients sync.WaitGroup
	for seed := range uint64(4) {
		c, body := s.connect(), noise(seed, 9<<20)
		clients.Go(func() {
			if _, err := c.Write(frames(body, "next")); err != nil {
				t.Error(err)
			}
			c.check(body, "next")
		})
	}
	clients.Wait()
}

func TestMemoryFollowsBytesReceivedAndAStallTimesOut(t *testing.T) {
	s := serve(t, Config{FrameStallTimeout: 50 * time.Millisecond}, handle(echo))
	peak := s.watchMemory()
	c := s.connect()
	c.write([]byte("\x06\x00\x00\x00the start of 96 MiB"))
	c.expectCut()
	s.awaitLog("sent part of a frame")
	if got := peak(); got > memory.MinBufferBytes {
		t.Errorf("%d bytes held", got)
	}
}

func TestStallClockStopsWhileWeAreNotReading(t *testing.T) {
	const stall = 20 * time.Millisecond
	c := serve(t, Config{FrameStallTimeout: stall, TurnBytes: memory.MinBufferBytes}, handle(func(r *Request) {
		r.Wait(5*stall, func(r *Request, _ WakeReason) { r.Reply([]byte("done")) })
	})).connect()
	// The second frame is cut by the size of a read, while its rest waits in the kernel.
	// Both fit one segment, so the client is never the one who is waited for.
	c.send("first", noise(1, 2*memory.MinBufferBytes))
	c.expect("done", "done")
}

func TestWaitingRequestsHoldNoMemory(t *testing.T) {
	const pool, waiters = 1 << 20, 100
	wakers := make(chan *Waker, waiters)
	s := serve(t, Config{RequestMemoryBytes: pool}, handle(func(r *Request) {
		if string(r.Frame()) != "wake" {
			wakers <- r.Wait(0, func(r *Request, _ WakeReason) { r.Reply([]byte("woken")) })
			return
		}
		for range waiters {
			(<-wakers).Wake()
		}
		echo(r)
	}))
	var clients []*testClient
	for range waiters {
		clients = append(clients, s.connect())
		clients[len(clients)-1].send(noise(1, 4*pool/waiters))
	}
	eventually(t, "all to wait, holding nothing", func() bool { return len(wakers) == waiters && s.requestMemory.stats().Used == 0 })
	s.connect().roundTrip("wake")
	for _, c := range clients {
		c.expect("woken")
	}
}

func TestFullRingStopsReadingAndLosesNothing(t *testing.T) {
	withAndWithoutBatches(t, func(t *testing.T, config Config) {
		gate := make(chan struct{})
		config.Workers, config.QueuedRequests = 1, 2
		s := serve(t, config, handle(func(r *Request) {
			<-gate
			echo(r)
		}))
		var clients []*testClient
		for range 2 * socket.MaxBatch {
			clients = append(clients, s.connect())
		}
		s.awaitConnections(len(clients))
		s.inOneTurn(func() {
			for i, c := range clients {
				c.send(noise(uint64(i), 96))
			}
		})
		eventually(t, "a full ring", func() bool { return s.Stats().QueuedRequests == 2 })
		s.eachConn(func(*Conn) {})
		// One run is with the worker and two are in the ring. The loop holds the one that was refused, and those read with it.
		held := int64(socket.MaxBatch)
		if config.PlainCalls {
			held = 1
		}
		if read := s.counts().BytesReceived; read > (1+2+held)*100 {
			t.Errorf("%d bytes were read", read)
		}
		close(gate)
		for i, c := range clients {
			c.expect(noise(uint64(i), 96))
		}
	})
}

// counter consumes everything, and notes the most that it was shown in one turn.
type counter struct {
	turn  time.Duration
	bytes int
	most  *atomic.Int64
}

func (p *counter) Receive(c *Conn, data []byte) int {
	if p.turn != c.loop.now {
		p.turn, p.bytes = c.loop.now, 0
	}
	p.bytes += len(data)
	p.most.Store(max(p.most.Load(), int64(p.bytes)))
	return len(data)
}

func (*counter) Notify(c *Conn, _ Event) { c.Close(nil) }
func (*counter) Closed(*Conn, error)     {}

func TestOneConnectionGetsItsBudgetEachTurnAndNoMore(t *testing.T) {
	var most atomic.Int64
	c := serve(t, Config{TurnBytes: 8192}, ListenerConfig{NewProtocol: func(*Conn) Protocol { return &counter{most: &most} }}).connect()
	c.write(make([]byte, 4<<20))
	must(t, c.tcp.CloseWrite())
	c.expectEnd()
	if most.Load() != 8192 {
		t.Fatalf("%d bytes in one turn", most.Load())
	}
}

func TestPausedConnectionCostsNoTurnsAfterAReset(t *testing.T) {
	config, requests := parked(false)
	s := serve(t, Config{Loops: 1}, config)
	c := s.connect()
	c.send("park")
	r := receive(t, requests)
	c.send("unread")
	c.reset()
	eventually(t, "the loop to see the reset", func() (seen bool) {
		s.eachConn(func(c *Conn) { seen = c.transport.HungUp() })
		return seen
	})
	eventually(t, "one long sleep", func() bool {
		before := s.first.idle.value.Load()
		time.Sleep(20 * time.Millisecond) // the period that is being observed
		return before < 0 && s.first.idle.value.Load() == before
	})
	r.NoReply()
}
