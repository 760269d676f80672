package reactor

import (
	"sync/atomic"
	"testing"
)

// batcher is a loop's state. It holds each line that its connections send, and answers them all before the flush.
type batcher struct {
	loop    *Loop
	waiting []heldLine
	flush   func()
}

type heldLine struct {
	conn *Conn
	Hold
}

type batched struct {
	local   *Local[*batcher]
	release *atomic.Bool
}

func (p batched) Receive(c *Conn, data []byte) int {
	b := p.local.Of(c.Loop())
	if len(b.waiting) == 0 && p.release.Load() {
		b.loop.BeforeFlush(b.flush)
	}
	c.Pin()
	b.waiting = append(b.waiting, heldLine{c, c.Hold(data)})
	return len(data)
}

func (batched) Notify(c *Conn, event Event) {
	if event == EndOfInput || event == Drain {
		c.Close(nil)
	}
}

func (batched) Closed(*Conn, error) {}

func newBatched(made, retired *atomic.Int32) batched {
	return batched{release: new(atomic.Bool), local: &Local[*batcher]{
		New: func(l *Loop) *batcher {
			made.Add(1)
			b := &batcher{loop: l}
			b.flush = func() {
				for _, line := range b.waiting {
					line.conn.Write(line.Bytes)
					line.Release()
					line.conn.Unpin()
				}
				b.waiting = nil
			}
			return b
		},
		Retire: func(*batcher) { retired.Add(1) },
	}}
}

func TestHeldBytesAreChargedAndPinnedConnectionsStay(t *testing.T) {
	var made, retired atomic.Int32
	protocol := newBatched(&made, &retired)
	s := serve(t, Config{Loops: 2}, ListenerConfig{NewProtocol: func(*Conn) Protocol { return protocol }})
	clients := []*testClient{s.connect(), s.connect()}
	messages := []string{noise(1, 100), noise(2, 100_000)}
	for i, c := range clients {
		c.send(messages[i])
	}
	eventually(t, "both to be held", func() bool { return made.Load() == 2 && s.Stats().RequestMemory.Used > 100_000 })

	must(t, s.SetLoops(1))
	eventually(t, "the second loop's state to retire", func() bool { return retired.Load() == 1 })
	s.eachConn(func(*Conn) {})
	if loops := len(*s.living.Load()); loops != 2 {
		t.Fatalf("%d loops live while a connection is pinned", loops)
	}

	protocol.release.Store(true)
	s.eachConn(func(c *Conn) { c.loop.BeforeFlush(protocol.local.Of(c.loop).flush) })
	for i, c := range clients {
		c.expect(messages[i])
	}
	eventually(t, "the second loop to end", func() bool { return len(*s.living.Load()) == 1 })
	for _, c := range clients {
		c.roundTrip("after the move")
	}
	if made.Load() != 2 {
		t.Errorf("%d states were made", made.Load())
	}
}
