package reactor

import (
	"net"
	"sync"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
)

// gatherer forwards only whole frames, as a proxy does with those that it may have to rewrite.
type gatherer struct{ relay }

func (gatherer) Receive(c *Conn, data []byte) int {
	if len(data) < prefixBytes {
		return 0
	}
	size, _ := FrameSize(data, 1<<30)
	if size += prefixBytes; len(data) < size {
		c.Want(size)
		return 0
	}
	c.partner.Forward(data[:size])
	return size
}

// stallReaders connects clients that never read through a gathering relay. Each
// is sent a whole reply, but only after all have been sent its start.
func stallReaders(t *testing.T, config Config, count int, reply []byte) (*testServer, net.Listener, []*testClient) {
	upstream := listenRaw(t)
	s := serve(t, config, ListenerConfig{SendBufferBytes: memory.MinBufferBytes, NewProtocol: func(c *Conn) Protocol {
		c.Dial(DialConfig{Address: upstream.Addr().String()}, gatherer{})
		return relay{}
	}})
	var writers sync.WaitGroup
	t.Cleanup(writers.Wait)
	var clients, brokers []*testClient
	for range count {
		clients, brokers = append(clients, s.connect()), append(brokers, accept(t, upstream))
		brokers[len(brokers)-1].write(reply[:100])
	}
	eventually(t, "every reply to begin", func() bool { return s.responseMemory.stats().Used == int64(count*memory.MinBufferBytes) })
	for _, broker := range brokers {
		writers.Go(func() { _, _ = broker.Write(reply[100:]) }) // ends when it is closed
	}
	return s, upstream, clients
}

func accept(t *testing.T, listener net.Listener) *testClient {
	conn, err := listener.Accept()
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return &testClient{Conn: conn, t: t, tcp: conn.(*net.TCPConn)}
}

func (s *testServer) countBlocked() (count int) {
	s.eachConn(func(c *Conn) {
		if c.backlog == blocked {
			count++
		}
	})
	return count
}

func TestRepliesGatheredForStalledReadersStayWithinThePool(t *testing.T) {
	const pool, stallers = 4 << 20, 24
	body := noise(1, 1<<20-prefixBytes)
	s, upstream, clients := stallReaders(t, Config{ResponseMemoryBytes: pool, FrameStallTimeout: time.Hour}, stallers, frames(body))
	peak := s.watchMemory()
	eventually(t, "each reply to wait for its reader or for memory", func() bool {
		return s.countBlocked()+s.responseMemory.stats().Waiting == stallers
	})
	c := s.connect()
	accept(t, upstream).send("others are served")
	c.expect("others are served")
	var readers sync.WaitGroup
	for _, c := range clients {
		readers.Go(func() { c.check(body) })
	}
	readers.Wait()
	if got := peak(); got > pool+2<<20 {
		t.Errorf("%d bytes held", got)
	}
}

func TestStalledReaderIsClosedOnlyWhenItsMemoryIsLacking(t *testing.T) {
	const pool, stall = 4 << 20, 10 * time.Millisecond
	reply := []byte(noise(1, pool*3/4))
	config := handle(func(r *Request) { r.Reply(reply) })
	config.SendBufferBytes = memory.MinBufferBytes
	s := serve(t, Config{ResponseMemoryBytes: pool, FrameStallTimeout: stall}, config)
	first := s.connect()
	first.send("never read")
	s.awaitSilence(5 * stall)
	if dropped := s.counts().Dropped["stalled"]; dropped != 0 {
		t.Fatal("it was closed while memory was to spare")
	}
	second := s.connect()
	second.send("never read")
	s.awaitLog("took none of its replies")
	eventually(t, "the pool to be within its limit", func() bool { return s.responseMemory.stats().Used <= pool })
}

// awaitSilence returns once a connection that has sent something has moved no bytes for a while.
func (s *testServer) awaitSilence(period time.Duration) {
	s.t.Helper()
	eventually(s.t, "silence", func() (silent bool) {
		s.eachConn(func(c *Conn) { silent = silent || c.out.Taken > 0 && c.loop.now-c.watchdog.activeAt() > period })
		return silent
	})
}
