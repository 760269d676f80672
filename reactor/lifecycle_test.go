package reactor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func (s *testServer) awaitSpread(loops, each int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("%d connections on each of %d loops", each, loops), func() bool {
		return len(*s.living.Load()) == loops && !slices.ContainsFunc(s.Stats().Loops, func(l LoopStats) bool { return l.Connections != each })
	})
}

func TestConnectionsSpreadEvenlyAndStartNoGoroutines(t *testing.T) {
	s := serve(t, Config{}, handle(echo))
	before := runtime.NumGoroutine()
	for range 64 {
		s.connect().roundTrip("then idle")
	}
	s.awaitSpread(4, 16)
	if after := runtime.NumGoroutine(); after > before {
		t.Errorf("goroutines went from %d to %d", before, after)
	}
	for _, loops := range []int{8, 1, 2} {
		must(t, s.SetLoops(loops))
		s.awaitSpread(loops, 64/loops)
	}
}

func TestResizingUnderLoadDropsNothing(t *testing.T) {
	authority := newAuthority(t)
	s := serve(t, Config{RequestMemoryBytes: 2 << 20}, handle(func(r *Request) {
		if body := slices.Clone(r.Frame()); len(body)%3 == 0 {
			r.AllowNext()
			go r.Reply(body)
		} else {
			r.Reply(body)
		}
	}))
	_, relayed := s.listen(relayTo(DialConfig{Address: s.address}))
	_, secured := s.listen(authority.secure(relayTo(DialConfig{Address: s.address})))
	var stop atomic.Bool
	var rounds atomic.Uint64
	var clients sync.WaitGroup
	for range 3 {
		for _, c := range []*testClient{s.connect(), connect(t, relayed), authority.connect(t, secured)} {
			clients.Go(func() {
				for !stop.Load() && c.exchange(rounds.Add(1), 10, 1<<19) {
					runtime.Gosched()
				}
			})
		}
	}
	for range 5 {
		for _, size := range [][2]int{{2, 8}, {8, 2}, {1, 16}} {
			must(t, errors.Join(s.SetLoops(size[0]), s.SetWorkers(size[1])))
			target := rounds.Load() + 12
			eventually(t, "traffic", func() bool { return t.Failed() || rounds.Load() > target && len(*s.living.Load()) == size[0] })
		}
	}
	stop.Store(true)
	clients.Wait()
}

func TestRetiringLoopWaitsForAParkedRequestButNotForHalfAFrame(t *testing.T) {
	config, requests := parked(false)
	s := serve(t, Config{}, config)
	var waiting, halfSent []*testClient
	var parkedRequests []*Request
	body := noise(1, 100_000)
	for range 4 {
		c := s.connect()
		c.send("park", "behind it")
		waiting, parkedRequests = append(waiting, c), append(parkedRequests, receive(t, requests))
	}
	for range 4 {
		c := s.connect()
		c.write(frames(body)[:50_000])
		halfSent = append(halfSent, c)
	}
	s.awaitReceived(4 * 50_000)
	must(t, s.SetLoops(1))
	eventually(t, "the half-sent frames to move", func() bool { return s.Stats().Loops[0].Connections == 5 })
	for i, r := range parkedRequests {
		r.Reply([]byte("late"))
		waiting[i].expect("late", "behind it")
		halfSent[i].write(frames(body)[50_000:])
		halfSent[i].expect(body)
	}
	s.awaitSpread(1, 8)
}

func TestPortServesOnlyAfterStart(t *testing.T) {
	s := serve(t, Config{}, handle(echo))
	listener, err := s.NewListener(handle(echo))
	must(t, err)
	port, err := listener.Bind("127.0.0.1:0")
	must(t, err)
	if _, err := listener.Bind(port.Address().String()); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("binding a taken port: %v", err)
	}
	c := connect(t, port.Address().String())
	c.send("in the backlog")
	s.connect().roundTrip("another listener serves")
	if accepted := listener.stats().Accepted; accepted != 0 {
		t.Fatalf("%d accepted before Start", accepted)
	}
	listener.Start()
	c.expect("in the backlog")
	must(t, port.Close())
	c.roundTrip("outlives its port")
}

func TestStoppingAnswersWhatHadArrived(t *testing.T) {
	config, requests := parked(false)
	s := serve(t, Config{}, config)
	_, polling := s.listen(handle(func(r *Request) {
		r.Wait(time.Hour, func(r *Request, reason WakeReason) { r.Reply(fmt.Append(nil, reason)) })
		requests <- nil
	}))
	idle, busy, halfSent, poller := s.connect(), s.connect(), s.connect(), connect(t, polling)
	idle.roundTrip("idle")
	poller.send("poll")
	receive(t, requests)
	halfSent.roundTrip("accepted")
	halfSent.write(frames("half sent")[:6])
	busy.send("park", "read")
	r := receive(t, requests)
	busy.send("still in the kernel")

	stopped := make(chan error, 1)
	go func() { stopped <- s.StopProcessingRequests(context.Background()) }()
	idle.expectEnd()
	poller.expect(fmt.Sprint(Stopping))
	poller.expectEnd()
	if _, err := net.Dial("tcp", s.address); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("dialling a stopped server: %v", err)
	}
	halfSent.write(frames("half sent")[6:])
	halfSent.expect("half sent")
	halfSent.expectEnd()
	r.Reply([]byte("owed"))
	busy.expect("owed", "read", "still in the kernel")
	busy.expectEnd()
	must(t, receive(t, stopped))
	if _, err := s.NewListener(config); !errors.Is(err, ErrStopped) {
		t.Errorf("adding a listener: %v", err)
	}
}

func TestStoppingEndsThoughAClientNeverStopsSending(t *testing.T) {
	s := serve(t, Config{}, handle(func(r *Request) { r.NoReply() }))
	c, frame := s.connect(), frames(slices.Repeat([]string{noise(1, 999)}, 100)...)
	var sender sync.WaitGroup
	sender.Go(func() {
		for err := error(nil); err == nil; {
			_, err = c.Write(frame)
		}
	})
	s.awaitReceived(1 << 20)
	ctx, cancel := context.WithTimeout(context.Background(), patience/2)
	defer cancel()
	must(t, s.listener.Close(ctx))
	sender.Wait()
}

func TestShutdownIsCutShortByItsContext(t *testing.T) {
	config, requests := parked(false)
	s := serve(t, Config{}, config)
	c := s.connect()
	c.send("park")
	r := receive(t, requests)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if err := s.Shutdown(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	c.expectCut()
	r.Reply([]byte("harmless"))
	if s.Loop().Post(func() {}) || !errors.Is(s.SetLoops(2), ErrStopped) {
		t.Error("a stopped reactor took work")
	}
}

func TestPostsAreNeverLostOrReorderedAroundSleep(t *testing.T) {
	s := serve(t, Config{}, handle(echo))
	var posters sync.WaitGroup
	for range 4 {
		posters.Go(func() {
			ran := make(chan int, 2)
			for i := 0; i < 20000; i += 2 {
				s.Loop().Post(func() { ran <- i })
				s.Loop().Post(func() { ran <- i + 1 })
				if first, second := <-ran, <-ran; first != i || second != i+1 {
					t.Errorf("ran %d and %d", first, second)
					return
				}
			}
		})
	}
	posters.Wait()
}
