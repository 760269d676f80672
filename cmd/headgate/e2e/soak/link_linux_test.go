//go:build soak

package soak

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// A condition is what the links of one side do with their bytes.
type condition int32

const (
	healthy        condition = iota
	resetting                // some writes end halfway in a reset, and some reads are dropped with one
	stallingWrites           // writes stop halfway
	stalling                 // and nothing is read either
	withholding              // what is read is held for as long as this lasts, and then dropped with a reset
	dribbling                // writes go a byte at a time
)

// A side is all the links on one side of the server. Its counts prove that the faults struck.
type side struct {
	seed      uint64
	draws     atomic.Uint64
	condition atomic.Int32

	cutWrites, droppedReads, stalledWrites, dribbledBytes atomic.Int64
}

func (s *side) set(c condition)     { s.condition.Store(int32(c)) }
func (s *side) is(c condition) bool { return s.condition.Load() == int32(c) }
func (s *side) below(n int) int     { return rand.New(rand.NewPCG(s.seed, s.draws.Add(1))).IntN(n) }

func (s *side) waitOut(conditions ...condition) {
	for slices.Contains(conditions, condition(s.condition.Load())) {
		time.Sleep(10 * time.Millisecond)
	}
}

// A link is a TCP connection with the server, under its side's condition.
type link struct {
	net.Conn
	side *side
}

func (l link) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	l.side.waitOut(stalling)
	if n > 0 && (l.side.is(withholding) || l.side.is(resetting) && l.side.below(3) == 0) {
		l.side.droppedReads.Add(1)
		l.side.waitOut(withholding)
		return 0, reset(l.Conn)
	}
	return n, err
}

func (l link) Write(p []byte) (written int, err error) {
	switch {
	case len(p) < 2:
	case l.side.is(resetting) && l.side.below(3) == 0:
		if written, err = l.Conn.Write(p[:1+l.side.below(len(p)-1)]); err == nil {
			l.side.cutWrites.Add(1)
		}
		return written, reset(l.Conn)
	case l.side.is(stallingWrites), l.side.is(stalling):
		if written, err = l.Conn.Write(p[:1+l.side.below(len(p)-1)]); err == nil {
			l.side.stalledWrites.Add(1)
			l.side.waitOut(stallingWrites, stalling)
		}
	}
	for ; err == nil && written < len(p) && l.side.is(dribbling); written++ {
		if _, err = l.Conn.Write(p[written : written+1]); err != nil {
			break
		}
		l.side.dribbledBytes.Add(1)
		time.Sleep(50 * time.Microsecond) // or the server would read them together
	}
	if err != nil || written == len(p) {
		return written, err
	}
	n, err := l.Conn.Write(p[written:])
	return written + n, err
}

// reset closes with RST, and returns the error that a reset by the network would give.
func reset(conn net.Conn) error {
	_ = conn.(*net.TCPConn).SetLinger(0) // It may be closed already.
	_ = conn.Close()
	return &net.OpError{Op: "link", Net: "tcp", Err: os.NewSyscallError("link", syscall.ECONNRESET)}
}

// A relay stands between the proxy and a broker. Its methods are for the test's goroutine.
type relay struct {
	t               *testing.T
	upstream        *side
	address, broker string
	// close ends the relay's connections and has its port refuse new ones, as a broker that dies does.
	close func()
}

func startRelay(t *testing.T, upstream *side, address, broker string) *relay {
	r := &relay{t: t, upstream: upstream, address: address, broker: broker}
	r.open()
	t.Cleanup(func() {
		upstream.set(healthy)
		r.close()
	})
	return r
}

func (r *relay) open() {
	listener := harness.Listen(r.t, r.address)
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	r.close = func() {
		_ = listener.Close()
		cancel()
		running.Wait()
	}
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { pair(ctx, link{conn, r.upstream}, r.broker) })
		}
	})
}

func pair(ctx context.Context, proxy link, address string) {
	broker, err := net.DialTimeout("tcp", address, harness.Patience)
	if err != nil {
		_ = proxy.Close()
		return
	}
	closeBoth := func() { _, _ = proxy.Close(), broker.Close() }
	defer context.AfterFunc(ctx, closeBoth)()
	var requests sync.WaitGroup
	requests.Go(func() {
		_, _ = io.Copy(broker, proxy) // However it ends, the pair does.
		closeBoth()
	})
	_, _ = io.Copy(proxy, broker)
	closeBoth()
	requests.Wait()
}
