package reactor

import (
	"runtime"
	"strings"
	"testing"
)

func serveKeepingThreads(t *testing.T, loops int, listener ListenerConfig) *testServer {
	before := runtime.GOMAXPROCS(loops + 2)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
	return serve(t, Config{Loops: loops, KeptThreads: 1}, listener)
}

// wouldNap asks the first loop, as if it had just had a packet.
func (s *testServer) wouldNap() bool {
	answer, l := make(chan bool), s.Loop()
	l.Post(func() {
		l.eventAt = l.now
		answer <- l.mayNap()
	})
	return receive(s.t, answer)
}

func TestALoopNapsBetweenPacketsAndThenGivesUpItsThread(t *testing.T) {
	s := serveKeepingThreads(t, 1, relayTo(DialConfig{Address: serve(t, Config{}, handle(echo)).address}))
	c := s.connect()
	eventually(t, "a nap", func() bool {
		c.roundTrip("hello")
		runtime.Gosched()
		return s.Loop().sleep.Load() == napping
	})
	eventually(t, "a sleep in Go's poller", func() bool { return s.Loop().sleep.Load() == waiting })
	c.roundTrip("awake again")
}

func TestALoopDoesNotNapWhileAWorkerHasItsRequest(t *testing.T) {
	started, release := make(chan struct{}), make(chan struct{})
	s := serveKeepingThreads(t, 1, handle(func(r *Request) {
		close(started)
		<-release
		echo(r)
	}))
	c := s.connect()
	c.send("hello")
	receive(t, started)
	if s.wouldNap() {
		t.Error("it would nap")
	}
	close(release)
	c.expect("hello")
	eventually(t, "it to nap again", s.wouldNap)
}

func TestALoopNapsAgainAfterALookUpAndAHandshake(t *testing.T) {
	authority := newAuthority(t)
	upstream := strings.Replace(serve(t, Config{}, handle(echo)).address, "127.0.0.1", "localhost", 1)
	s := serveKeepingThreads(t, 1, authority.secure(relayTo(DialConfig{Address: upstream})))
	authority.connect(t, s.address).roundTrip("hello")
	eventually(t, "it to nap again", s.wouldNap)
}

func TestNoLoopNapsWhileThereAreMoreOfThemThanKeptThreads(t *testing.T) {
	s := serveKeepingThreads(t, 2, handle(echo))
	if s.wouldNap() {
		t.Error("one of two loops would nap")
	}
	must(t, s.SetLoops(1))
	eventually(t, "the last loop to nap", s.wouldNap)
}
