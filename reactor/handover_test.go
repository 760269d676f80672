package reactor

import (
	"context"
	"os"
	"sync/atomic"
	"testing"
	"time"
)

func TestAPortPassesToAnotherReactorWithItsBacklog(t *testing.T) {
	old := serve(t, Config{}, handle(func(r *Request) { r.Reply([]byte("old")) }))
	staying := old.connect()
	staying.send("who")
	staying.expect("old")
	sockets, err := old.listener.Sockets()
	must(t, err)
	must(t, old.listener.ClosePorts())
	waiting := old.connect()
	waiting.send("new")

	config := handle(echo)
	config.Inherit = func(string, string) (*os.File, error) { return sockets[0].File, nil }
	if successor := serve(t, Config{}, config); successor.address != old.address {
		t.Errorf("the port moved from %s to %s", old.address, successor.address)
	}
	waiting.expect("new")
	staying.send("who")
	staying.expect("old")
}

func TestRetireLeavesAWaitingRequestAlone(t *testing.T) {
	wakers := make(chan *Waker, 1)
	s := serve(t, Config{}, handle(func(r *Request) {
		wakers <- r.Wait(0, func(r *Request, reason WakeReason) { r.Reply([]byte{byte(reason)}) })
	}))
	busy, idle := s.connect(), s.connect()
	busy.send("poll")
	waker := receive(t, wakers)
	s.awaitConnections(2)
	retired := make(chan error)
	go func() { retired <- s.listener.Retire(context.Background(), time.Millisecond) }()
	idle.expectCut()
	waker.Wake()
	busy.expect(string(rune(Woken)))
	busy.expectEnd()
	must(t, receive(t, retired))
}

func TestQuiesceAnswersWhatHasStartedAndStartsNoMore(t *testing.T) {
	var started atomic.Int32
	requests := make(chan *Request, 2)
	s := serve(t, Config{}, handle(func(r *Request) {
		started.Add(1)
		requests <- r
	}))
	c := s.connect()
	c.send("first", "second")
	first := receive(t, requests)
	quiesced := make(chan error, 1)
	go func() { quiesced <- s.listener.Quiesce(context.Background(), 0) }()
	eventually(t, "its patience to end", s.listener.quiesced.Load)
	if len(quiesced) > 0 {
		t.Fatal("Quiesce returned while a request was under way")
	}
	first.Reply([]byte("answer"))
	must(t, receive(t, quiesced))
	c.expect("answer")
	c.expectEnd()
	if started.Load() != 1 {
		t.Errorf("%d requests were started", started.Load())
	}
}
