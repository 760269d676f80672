package reactor

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
)

func (s *testServer) lowWater() (mark int) {
	s.listener.eachConn(func(c *Conn) {
		var err error
		if mark, err = unix.GetsockoptInt(c.transport.FD(), unix.SOL_SOCKET, unix.SO_RCVLOWAT); err != nil {
			s.t.Error(err)
		}
	})
	return mark
}

func TestSlowLargeFrameIsStillRelayedAsItComes(t *testing.T) {
	upstream := listenRaw(t)
	s := serve(t, Config{}, relayTo(DialConfig{Address: upstream.Addr().String()}))
	c := s.connect()
	far, err := upstream.Accept()
	must(t, err)
	defer func() { must(t, far.Close()) }()
	// Each piece is below the low-water mark that the one before it leaves, and ends in a partial packet.
	for _, stream := range [][]byte{frames(noise(1, 300_000)), frames("small")} {
		for len(stream) > 0 {
			piece := stream[:min(len(stream), 70_001)]
			c.write(piece)
			got := make([]byte, len(piece))
			if _, err := io.ReadFull(far, got); err != nil || string(got) != string(piece) {
				t.Fatalf("a piece was not relayed: %v", err)
			}
			stream = stream[len(piece):]
		}
		s.eachConn(func(c *Conn) {
			if c.transport.Corked() {
				t.Error("a packet is held back after the turn")
			}
		})
	}
}

func TestWhatABurstLeavesBehindIsRelayedThoughNoMoreComes(t *testing.T) {
	upstream := listenRaw(t)
	c := serve(t, Config{}, relayTo(DialConfig{Address: upstream.Addr().String()})).connect()
	far := accept(t, upstream)
	// The first frames widen TCP's window, so that a later piece is all there when its first burst is taken.
	for seed := range uint64(4) {
		frame := frames(noise(seed, 1_000_000))
		for _, piece := range [][]byte{frame[:150_000], frame[150_000:300_000], frame[300_000:]} {
			var sender sync.WaitGroup
			sender.Go(func() { c.write(piece) })
			got := make([]byte, len(piece))
			_, err := io.ReadFull(far, got)
			sender.Wait()
			if err != nil || string(got) != string(piece) {
				t.Fatalf("a piece of frame %d was not relayed: %v", seed, err)
			}
		}
	}
}

func TestOutputDoesNotProlongTheCollectingOfInput(t *testing.T) {
	upstream := listenRaw(t)
	c := serve(t, Config{}, relayTo(DialConfig{Address: upstream.Addr().String()})).connect()
	far := accept(t, upstream)
	var relayed atomic.Bool
	var responses sync.WaitGroup
	responses.Go(func() {
		for !relayed.Load() && !t.Failed() {
			far.write(frames("tick"))
			c.expect("tick")
		}
	})
	defer responses.Wait()
	defer relayed.Store(true)
	frame := frames(noise(1, 300_000))
	for piece := range slices.Chunk(frame[:4000], 1000) {
		c.write(piece)
		got := make([]byte, len(piece))
		if _, err := io.ReadFull(far, got); err != nil || string(got) != string(piece) {
			t.Fatalf("a piece was not relayed: %v", err)
		}
	}
}

func TestLowWaterMarkFallsAsSoonAsTheFrameIsWhole(t *testing.T) {
	s := serve(t, Config{}, handle(echo))
	c, body := s.connect(), noise(1, 100_000)
	eventually(t, "a raised mark", func() bool {
		before := int(s.counts().BytesReceived)
		c.write(frames(body)[:1000])
		s.awaitReceived(before + 1000)
		raised := s.lowWater()
		c.write(frames(body)[1000:])
		c.expect(body)
		s.lowWater() // a turn in which it finds the socket empty
		if after := s.lowWater(); after != 1 {
			t.Fatalf("the mark stayed at %d", after)
		}
		return raised == prefixBytes+len(body)-1000
	})
	c.roundTrip("small")
}

func TestAResponsesHeadIsRelayedWhetherOrNotItsRestHasCome(t *testing.T) {
	upstream := listenRaw(t)
	c := serve(t, Config{}, relayTo(DialConfig{Address: upstream.Addr().String()})).connect()
	far := accept(t, upstream)
	// After a large frame only so much is read, so a head of that size leaves it open whether more is there.
	for seed, first := range []int{100_000, memory.MinBufferBytes, memory.MinBufferBytes + 1, memory.MinBufferBytes - 1, 50_000} {
		frame := frames(noise(uint64(seed), 100_000))
		for _, piece := range [][]byte{frame[:first], frame[first:]} {
			far.write(piece)
			got := make([]byte, len(piece))
			if _, err := io.ReadFull(c, got); err != nil || string(got) != string(piece) {
				t.Fatalf("with %d bytes first, a piece was not relayed: %v", first, err)
			}
		}
	}
}

func TestLargeResponsesToSlowReadersStayApart(t *testing.T) {
	listener := relayTo(DialConfig{Address: serve(t, Config{}, handle(echo)).address})
	listener.SendBufferBytes = 4096 // Splices come up short, and leave bytes in the loop's one pipe.
	s := serve(t, Config{Loops: 1}, listener)
	var clients sync.WaitGroup
	for seed := range uint64(4) {
		c := s.connect()
		clients.Go(func() { c.exchange(seed, 30, 200_000) })
	}
	clients.Wait()
}
