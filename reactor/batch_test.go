package reactor

import (
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// inOneTurn holds the loop while send runs, so that all which was sent meets in the next turn.
func (s *testServer) inOneTurn(send func()) {
	held, release := make(chan struct{}), make(chan struct{})
	s.Loop().Post(func() {
		close(held)
		<-release
	})
	<-held
	send()
	close(release)
}

func withAndWithoutBatches(t *testing.T, test func(*testing.T, Config)) {
	for _, plain := range []bool{false, true} {
		t.Run(fmt.Sprint("plain calls ", plain), func(t *testing.T) { test(t, Config{Loops: 1, PlainCalls: plain}) })
	}
}

func TestACrowdGetsItsOwnBytesBackWhateverTheirSize(t *testing.T) {
	withAndWithoutBatches(t, func(t *testing.T, config Config) {
		s := serve(t, config, handle(echo))
		_, relayed := s.listen(relayTo(DialConfig{Address: s.address}))
		var clients []*testClient
		for index := range 3 * socket.MaxBatch {
			clients = append(clients, connect(t, [...]string{s.address, relayed}[index%2]))
			clients[index].roundTrip("hello")
		}
		// Each size is beside a limit: of a packed copy, of a read in a batch, and of a run that is sent in one.
		sizes := []int{1, 100, 1020, 1021, batchReadBytes - 5, batchReadBytes - 4, batchReadBytes - 3, 4092, 4093, 70_000}
		for round := range sizes {
			body := func(index int) string { return noise(uint64(1000*round+index), sizes[(round+index)%len(sizes)]) }
			s.inOneTurn(func() {
				for index, c := range clients {
					c.write(frames(body(index), "second")[:min(len(body(index))+4+index%11, 4096)])
				}
			})
			for index, c := range clients {
				c.write(frames(body(index), "second")[min(len(body(index))+4+index%11, 4096):])
				c.expect(body(index), "second")
			}
		}
	})
}

func TestThoseWhoLeaveOrStallInACrowdHarmNobody(t *testing.T) {
	withAndWithoutBatches(t, func(t *testing.T, config Config) {
		s := serve(t, config, handle(echo))
		listener := relayTo(DialConfig{Address: s.address, SendBufferBytes: 4096})
		listener.SendBufferBytes = 4096 // Sends come up short.
		_, relayed := s.listen(listener)
		var clients []*testClient
		for index := range socket.MaxBatch + 8 {
			clients = append(clients, connect(t, relayed))
			clients[index].roundTrip("hello")
		}
		const rounds = 200
		body := func(round, index int) string { return noise(uint64(1000*round+index), 900) }
		for round := range rounds {
			s.inOneTurn(func() {
				for index, c := range clients {
					switch {
					case index%4 != 0 || round < index:
						c.send(body(round, index))
					case round == index:
						c.send("last")
						c.reset()
					}
				}
			})
		}
		var reading sync.WaitGroup
		for index, c := range clients {
			reading.Go(func() {
				for round := 0; index%4 != 0 && round < rounds && c.check(body(round, index)); {
					round++
				}
			})
		}
		reading.Wait()
		eventually(t, "the memory to be given back", func() bool {
			stats := s.Stats()
			return stats.RequestMemory.Used == 0 && stats.ResponseMemory.Used == 0
		})
	})
}

// Under the race detector this fails if two loops count the references of one buffer.
func TestSmallOutputThatWaitsMovesToAnotherLoopWhole(t *testing.T) {
	var conns []*Conn // the first loop's, until they move
	s := serve(t, Config{Loops: 1}, handle(echo))
	listener := relayTo(DialConfig{Address: s.address})
	newRelay := listener.NewProtocol
	listener.SendBufferBytes, listener.NewProtocol = 4096, func(c *Conn) Protocol {
		conns = append(conns, c)
		return newRelay(c)
	}
	_, address := s.listen(listener)
	var clients []*testClient
	for index := range 16 {
		clients = append(clients, connect(t, address))
		clients[index].roundTrip("hello")
	}
	written := make(chan []int)
	s.Loop().Post(func() {
		counts := make([]int, len(conns))
		for index, c := range conns {
			for ; c.Unsent() == 0; counts[index]++ {
				c.Write(frames(noise(uint64(index), 100)))
				c.Flush()
			}
		}
		written <- counts
	})
	counts := receive(t, written)
	must(t, s.SetLoops(4))
	eventually(t, "some to move", func() bool { return s.Stats().Loops[3].Connections > 0 })
	var reading sync.WaitGroup
	for index, c := range clients {
		reading.Go(func() { c.check(slices.Repeat([]string{noise(uint64(index), 100)}, counts[index])...) })
	}
	reading.Wait()
}

func TestBatchesAreUsedWhereTheKernelAllowsThem(t *testing.T) {
	probe, refusal := socket.NewBatch()
	if refusal == nil {
		probe.Close()
	}
	withAndWithoutBatches(t, func(t *testing.T, config Config) {
		calls := 0 // the loop's
		config.calls.Receive = func(fd int, p []byte) (int, syscall.Errno) {
			calls++
			return socket.Receive(fd, p)
		}
		s := serve(t, config, handle(echo))
		var clients []*testClient
		for index := range 2 * minCrowd {
			clients = append(clients, s.connect())
			clients[index].roundTrip("hello")
		}
		s.inOneTurn(func() {
			calls = 0
			for _, c := range clients {
				c.send("again")
			}
			eventually(t, "all to arrive", func() bool {
				return !slices.ContainsFunc(s.listener.Peers(), func(p *Peer) bool { return socket.Unread(p.conn.transport.FD()) == 0 })
			})
		})
		for _, c := range clients {
			c.expect("again")
		}
		s.inOneTurn(func() {
			if batched := refusal == nil && !config.PlainCalls; batched != (calls == 0) {
				t.Errorf("%d plain reads; io_uring says %v", calls, refusal)
			}
		})
	})
}
