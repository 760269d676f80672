package reactor

import (
	"sync/atomic"
	"time"
)

// Stats is a snapshot of a Reactor. Totals only grow.
type Stats struct {
	Loops []LoopStats // retiring loops are left out

	Workers        int
	WorkerIdle     time.Duration // total, over all workers
	QueuedRequests int           // entries in the ring

	RequestMemory, ResponseMemory MemoryStats
	TLSMemory                     MemoryStats // without a limit, Limit is the largest int64

	Listeners []ListenerStats
}

// LoopStats describes one loop.
type LoopStats struct {
	ID          int           // the lowest free when the loop started
	Idle        time.Duration // total spent waiting for events
	Connections int           // accepted ones
	Inbox       int           // replies and calls that it has not picked up
}

// MemoryStats describes one memory pool.
type MemoryStats struct {
	Limit, Used int64         // Used passes Limit while one connection is exempt from it to finish a frame
	Waiting     int           // connections that are not read for lack of room
	Depleted    time.Duration // total during which some were waiting
}

// ListenerStats describes one listener, over all its ports.
type ListenerStats struct {
	Name        string
	Connections int
	Accepted    int64
	// Dropped counts the connections that the reactor refused or closed, by cause: "address_limit",
	// "address_rate", "proxy_header", "tls_handshake", "login_timeout", "idle", "stalled", "evicted" and "age".
	Dropped                  map[string]int64
	AcceptorBlocked          time.Duration // total spent waiting for a quota or a free descriptor
	BytesReceived, BytesSent int64
}

// Timing describes one request that a Session handled.
type Timing struct {
	Loop    int           // the ID of the loop that reports it, for sharding counters
	Kind    int           // as given to Request.SetKind
	Queue   time.Duration // from being read to reaching the handler
	Handler time.Duration // from there to its end, waiting included
	Send    time.Duration // from there to the last byte's reaching the kernel
}

// dropCause indexes dropCauseNames.
type dropCause uint8

const (
	dropAddressLimit dropCause = iota
	dropAddressRate
	dropProxyHeader
	dropHandshake
	dropLoginTimeout
	dropIdle
	dropStalled
	dropEvicted
	dropAge
)

var dropCauseNames = [...]string{"address_limit", "address_rate", "proxy_header", "tls_handshake", "login_timeout", "idle", "stalled", "evicted", "age"}

// Stats may be called from any goroutine.
func (r *Reactor) Stats() Stats {
	stats := Stats{RequestMemory: r.requestMemory.stats(), ResponseMemory: r.responseMemory.stats(), TLSMemory: r.tlsMemory.stats()}
	stats.Workers, stats.QueuedRequests, stats.WorkerIdle = r.workers.Stats()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.active {
		stats.Loops = append(stats.Loops, LoopStats{
			ID: l.id, Idle: l.idle.total(), Connections: int(l.population.Load()), Inbox: int(l.inbox.length.Load()),
		})
	}
	for _, listener := range r.listeners {
		stats.Listeners = append(stats.Listeners, listener.stats())
	}
	return stats
}

var epoch = time.Now()

// clock reads the monotonic clock. It is never zero, so zero can mean "not set".
func clock() time.Duration { return time.Since(epoch) + 1 }

// TurnBegan is when the connection's loop woke for the work that it is doing now.
func (c *Conn) TurnBegan() time.Time { return epoch.Add(c.loop.now) }

// stopwatch adds up periods. One goroutine at a time starts and stops it, and
// any may read it. While it runs, it holds the total less the starting time,
// which is negative.
type stopwatch struct {
	value atomic.Int64
}

func (s *stopwatch) start(now time.Duration) { s.value.Add(int64(-now - 1)) }
func (s *stopwatch) stop(now time.Duration)  { s.value.Add(int64(now + 1)) }

func (s *stopwatch) total() time.Duration {
	value := time.Duration(s.value.Load())
	if value < 0 {
		value += clock() + 1
	}
	return value
}
