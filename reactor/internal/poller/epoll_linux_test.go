package poller

import (
	"encoding/binary"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// watching returns a poller, and a function that gives it an event.
func watching(t *testing.T) (p *Poller, ring func()) {
	p, err := New()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Close() })
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err == nil {
		t.Cleanup(func() { _ = unix.Close(fd) })
		err = p.Add(fd, Token{})
	}
	if err != nil {
		t.Fatal(err)
	}
	p.Poll() // that it can be written
	return p, func() { _, _ = unix.Write(fd, binary.NativeEndian.AppendUint64(nil, 1)) }
}

func TestWaitHearsOfAnEventThatComesAsTheGateOpens(t *testing.T) {
	p, ring := watching(t)
	for round := range 20_000 {
		if p.Nap(time.Now(), 0); p.passing != 0 {
			t.Fatalf("round %d left the gate open", round)
		}
		go ring()
		p.Prepare(time.Now().Add(10 * time.Second))
		if events := p.Wait(); len(events) != 1 || p.stale {
			t.Fatalf("round %d: %v; woken only by the deadline: %v", round, events, p.stale)
		}
	}
}

func TestEndNapIsNoEventAndEndsOnlyOneNap(t *testing.T) {
	p, ring := watching(t)
	reported := func() int {
		n, err := unix.Poll([]unix.PollFd{{Fd: int32(p.fd), Events: unix.POLLIN}}, 0)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	for range 2 {
		if p.EndNap(); reported() != 1 {
			t.Fatal("a nap would not end")
		}
		if events := p.Nap(time.Now(), time.Minute); len(events) > 0 || reported() != 0 {
			t.Fatalf("events %v; the next nap would end too: %d", events, reported())
		}
	}
	ring()
	if events := p.Nap(time.Now(), time.Minute); len(events) != 1 {
		t.Errorf("events %v", events)
	}
}

// A nap that nothing ended would hang the test.
func TestANapEndsByItsLimitWhateverTheAlarmWasSetFor(t *testing.T) {
	p, ring := watching(t)
	for _, before := range []time.Duration{time.Hour, time.Nanosecond, time.Hour} {
		ring()
		if events := p.Nap(time.Now(), before); len(events) != 1 {
			t.Fatalf("events %v", events)
		}
		for range 3 {
			if events := p.Nap(time.Now(), time.Nanosecond); len(events) > 0 {
				t.Fatalf("the alarm was reported as %v", events)
			}
		}
	}
}
