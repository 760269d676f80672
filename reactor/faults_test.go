package reactor

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// unreliableCalls interrupts every third call, and cuts writes short.
func unreliableCalls(seed uint64) socket.Calls {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	below := func(n int) int {
		mu.Lock()
		defer mu.Unlock()
		return random.IntN(n)
	}
	return socket.Calls{
		Accept: func(listener int) (int, netip.AddrPort, unix.Errno) {
			if below(3) == 0 {
				return -1, netip.AddrPort{}, unix.EINTR
			}
			return socket.Accept(listener)
		},
		Receive: func(fd int, p []byte) (int, unix.Errno) {
			if below(3) == 0 {
				return -1, unix.EINTR
			}
			return socket.Receive(fd, p)
		},
		Send: func(fd int, pieces [][]byte, _ bool) (int, unix.Errno) {
			if below(3) == 0 {
				return -1, unix.EINTR
			}
			short := append([][]byte(nil), pieces[:1+below(len(pieces))]...)
			last := &short[len(short)-1]
			*last = (*last)[:1+below(len(*last))]
			return socket.Send(fd, short, false)
		},
	}
}

func TestShortWritesAndInterruptionsLoseNothing(t *testing.T) {
	authority := newAuthority(t)
	s := serve(t, Config{calls: unreliableCalls(1)}, handle(echo))
	_, relayed := s.listen(relayTo(DialConfig{Address: s.address}))
	_, secured := s.listen(authority.secure(handle(echo)))
	var clients sync.WaitGroup
	for seed, c := range []*testClient{s.connect(), connect(t, relayed), authority.connect(t, secured)} {
		clients.Go(func() { c.exchange(uint64(seed), 200, 1<<18) })
	}
	clients.Wait()
}

func TestLackOfDescriptorsPausesAcceptingOnly(t *testing.T) {
	var exhausted atomic.Bool
	var attempts atomic.Int32
	s := serve(t, Config{calls: socket.Calls{Accept: func(listener int) (int, netip.AddrPort, unix.Errno) {
		if exhausted.Load() {
			attempts.Add(1)
			return -1, netip.AddrPort{}, unix.EMFILE
		}
		return socket.Accept(listener)
	}}}, handle(echo))
	old := s.connect()
	old.roundTrip("before")
	exhausted.Store(true)
	waiting := s.connect()
	waiting.send("patient")
	eventually(t, "retries", func() bool { return attempts.Load() >= 4 })
	if blocked := s.counts().AcceptorBlocked; blocked < 7*minAcceptPause {
		t.Errorf("four attempts with only %v between them", blocked)
	}
	old.roundTrip("meanwhile")
	exhausted.Store(false)
	waiting.expect("patient")
	if lines := strings.Count(s.log.String(), "too many open files"); lines != 1 {
		t.Errorf("%d log lines, want one", lines)
	}
}
