package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"runtime"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// Config sets up a Reactor. A zero field takes its value from DefaultConfig.
type Config struct {
	// Loops is the number of event loops.
	Loops int
	// Workers is the number of goroutines that run Session.Handle.
	Workers int
	// QueuedRequests is the capacity of the ring. An entry is one connection's run of frames.
	QueuedRequests int
	// RequestMemoryBytes limits what is held of accepted connections' input.
	// One connection at a time may go beyond it to finish a frame.
	RequestMemoryBytes int64
	// ResponseMemoryBytes limits, in the same way, accepted connections' unsent output and dialled ones' input.
	ResponseMemoryBytes int64
	// TLSMemoryBytes, if set, limits what crypto/tls holds for established connections, dialled ones included.
	// It cannot be made to give up a buffer, so beyond the limit the connections that have been quiet for longest are drained.
	TLSMemoryBytes int64
	// MaxFrameBytes is the largest frame that a Session is given, without its length prefix.
	MaxFrameBytes int
	// MaxFrameBytesName, such as the name of a setting, is what the log says to raise when a frame is over that limit.
	MaxFrameBytesName string
	// MaxInFlight limits the requests of one connection that have started and whose replies are not yet sent.
	MaxInFlight int
	// MaxUnsentBytes is the unsent output at which an accepted connection is no longer read.
	MaxUnsentBytes int
	// TurnBytes limits what a loop reads from one connection before it turns to the others.
	TurnBytes int
	// BusyPoll is how long a loop with nothing to do keeps asking for events before it sleeps.
	BusyPoll time.Duration
	// KeptThreads is how many of GOMAXPROCS the rest of the program can do without. While there are no more loops than that,
	// one that has nothing with the workers waits for its next packet on its own thread, which is quicker than Go's poller. Linux only.
	KeptThreads int
	// PlainCalls makes each read and send a system call of its own. Otherwise a busy loop gives small ones to io_uring together, where Linux allows that.
	PlainCalls bool
	// FrameStallTimeout closes a connection that sends no more of a half-sent
	// frame, unless we are not reading it. It also closes one that takes none of its
	// output, if that is its last or if others lack the memory that it holds.
	FrameStallTimeout time.Duration
	// MaxHandshakes limits the TLS handshakes of accepted connections that run at
	// once, each with its goroutine and buffers. Further ones wait unread.
	MaxHandshakes int
	// Limits are the first connection limits. See Reactor.SetLimits.
	Limits Limits
	// Logger is told why connections are closed, a bounded number of times a second. Nil logs nothing.
	Logger *slog.Logger

	calls         socket.Calls  // replaced by tests that inject faults
	helloPatience time.Duration // replaced by tests, so that they race no timer
}

// Limits bound the connections of all listeners together. Zero means no limit.
type Limits struct {
	// MaxConnections makes further clients wait in the listen backlog.
	// Lowering it drains the connections that have been quiet for longest.
	MaxConnections int
	// MaxDescriptors is the reactor's part of the process's limit on open files. Clients wait in the backlog
	// while one more would not fit. A connection with a Protocol counts twice, so that it can always dial a partner.
	MaxDescriptors int
	// MaxConnectionRate slows accepting to this many a second, after a burst of as many.
	MaxConnectionRate int
	// MaxConnectionsPerAddress closes further connections from an address at once. See RefuseAll.
	MaxConnectionsPerAddress int
	// AddressOverrides replaces MaxConnectionsPerAddress for some addresses. Here zero admits none.
	AddressOverrides map[netip.Addr]int
	// MaxConnectionRatePerAddress holds an address's excess connections unread for up to a second, and closes them.
	MaxConnectionRatePerAddress int
	// IdleTimeout closes an accepted connection that moves no bytes and is owed no reply.
	IdleTimeout time.Duration
}

// ListenerLimits bound the connections of one listener, within [Limits]. Zero means no limit.
type ListenerLimits struct {
	// MaxConnections makes further clients wait in the listen backlog.
	MaxConnections int
	// MaxConnectionRate slows accepting to this many a second, after a burst of as many.
	MaxConnectionRate int
}

// RefuseAll, as MaxConnectionsPerAddress, admits only the addresses in AddressOverrides.
const RefuseAll = math.MinInt32

const (
	minMemoryBytes = 1 << 20
	maxTurnBytes   = 4 << 20
)

// DefaultConfig returns the values that stand in for zero fields.
func DefaultConfig() Config {
	cpus := runtime.GOMAXPROCS(0) // follows a container's CPU limit
	return Config{
		Loops:               cpus,
		Workers:             max(8, 2*cpus),
		QueuedRequests:      4096,
		RequestMemoryBytes:  256 << 20,
		ResponseMemoryBytes: 256 << 20,
		MaxFrameBytes:       100 << 20,
		MaxInFlight:         64,
		MaxUnsentBytes:      1 << 20,
		TurnBytes:           256 << 10,
		FrameStallTimeout:   30 * time.Second,
		MaxHandshakes:       1024,
	}
}

// complete fills in defaults and checks the result.
func (c *Config) complete() error {
	defaults := DefaultConfig()
	c.calls.Complete()
	c.helloPatience = cmp.Or(c.helloPatience, defaultHelloPatience)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return errors.Join(
		settle("Loops", &c.Loops, defaults.Loops, 1, math.MaxInt32),
		settle("Workers", &c.Workers, defaults.Workers, 1, math.MaxInt32),
		settle("QueuedRequests", &c.QueuedRequests, defaults.QueuedRequests, 1, math.MaxInt32),
		settle("RequestMemoryBytes", &c.RequestMemoryBytes, defaults.RequestMemoryBytes, minMemoryBytes, math.MaxInt64),
		settle("ResponseMemoryBytes", &c.ResponseMemoryBytes, defaults.ResponseMemoryBytes, minMemoryBytes, math.MaxInt64),
		settle("TLSMemoryBytes", &c.TLSMemoryBytes, 0, 0, math.MaxInt64),
		settle("MaxFrameBytes", &c.MaxFrameBytes, defaults.MaxFrameBytes, 1, math.MaxInt32),
		settle("MaxInFlight", &c.MaxInFlight, defaults.MaxInFlight, 1, math.MaxInt32),
		settle("MaxUnsentBytes", &c.MaxUnsentBytes, defaults.MaxUnsentBytes, 1, math.MaxInt32),
		settle("TurnBytes", &c.TurnBytes, defaults.TurnBytes, memory.MinBufferBytes, maxTurnBytes),
		settle("MaxHandshakes", &c.MaxHandshakes, defaults.MaxHandshakes, 1, math.MaxInt32),
		settle("KeptThreads", &c.KeptThreads, 0, 0, math.MaxInt32),
		settle("BusyPoll", &c.BusyPoll, 0, 0, math.MaxInt64),
		settle("FrameStallTimeout", &c.FrameStallTimeout, defaults.FrameStallTimeout, time.Millisecond, math.MaxInt64),
	)
}

func settle[T int | int64 | time.Duration](name string, value *T, fallback, least, most T) error {
	*value = cmp.Or(*value, fallback)
	switch {
	case *value < least:
		return fmt.Errorf("reactor: %s is %v, and must be at least %v", name, *value, least)
	case *value > most:
		return fmt.Errorf("reactor: %s is %v, and must be at most %v", name, *value, most)
	}
	return nil
}
