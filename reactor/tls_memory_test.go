package reactor

import (
	"crypto/tls"
	"runtime"
	"sync"
	"testing"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTLSSessionsAreChargedWhatTheyHold(t *testing.T) {
	const count = 100
	authority := newAuthority(t)
	for name, use := range map[string]struct {
		version uint16
		size    int
	}{"idle 1.2": {tls.VersionTLS12, 10}, "idle 1.3": {tls.VersionTLS13, 10}, "full records": {tls.VersionTLS13, 200 << 10}} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, Config{Loops: 1}, authority.secure(handle(func(r *Request) { r.Reply([]byte("ok")) })))
			config := authority.clientConfig("node.test")
			config.MaxVersion, config.DynamicRecordSizingDisabled = use.version, true
			open := func(count int) (heap, charged int64) {
				for range count {
					c := s.connect()
					c.Conn = tls.Client(c.Conn, config) // only the socket outlives this round
					c.send(noise(1, use.size))
					c.expect("ok")
				}
				s.eachConn(func(*Conn) {})
				return liveHeap(), s.Stats().TLSMemory.Used
			}
			heapBefore, chargedBefore := open(5)
			heap, charged := open(count)
			heap, charged = (heap-heapBefore)/count, (charged-chargedBefore)/count
			t.Logf("each holds %d bytes and is charged %d", heap, charged)
			if charged < heap || charged > 2*heap {
				t.Fail()
			}
		})
	}
}

func TestTLSMemoryStaysNearItsLimitAndEveryRequestIsAnswered(t *testing.T) {
	const limit, count = 2 << 20, 100 // all fit while idle, and less than half once they have sent full records
	authority := newAuthority(t)
	s := serve(t, Config{TLSMemoryBytes: limit}, authority.secure(handle(echo)))
	_, relayed := s.listen(relayTo(DialConfig{Address: s.address, TLS: authority.clientConfig("")}))
	clients := make([]*testClient, count)
	for i := range clients {
		clients[i] = authority.connect(t, s.address)
		clients[i].roundTrip("small")
	}
	if evicted := s.counts().Dropped["evicted"]; evicted != 0 {
		t.Fatalf("%d idle connections were evicted", evicted)
	}
	peak := watchPeak(func() int64 { return s.Stats().TLSMemory.Used })
	body := noise(1, 300<<10)
	var busy sync.WaitGroup
	for _, c := range clients {
		busy.Go(func() {
			for range 100 { // as any client does, it comes back when its connection is closed
				_, _ = c.Write(frames(body))
				reply, _ := readFrame(c)
				if reply == body {
					go func() { _, _ = readFrame(c); _ = c.Close() }()
					return
				}
				_ = c.Close()
				c = authority.connect(t, s.address)
			}
			t.Error("a client was never served")
		})
	}
	busy.Wait()
	connect(t, relayed).roundTrip("a dialled connection gets in too")
	t.Logf("%d evicted", s.counts().Dropped["evicted"])
	if got := peak(); got > limit*7/4 {
		t.Errorf("the peak was %d bytes", got)
	}
	s.awaitLog("the quietest are drained")
}
