package reactor

import (
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/poller"
	"github.com/headgate-kafka/headgate/reactor/internal/wheel"
)

// Protocol handles a connection's bytes on its loop. No method may block. A
// panic in one aborts the connection and its partner.
type Protocol interface {
	// Receive is given the bytes that have not been consumed, on loan for the
	// call, and returns how many it consumes. It sees the rest again, with more.
	Receive(c *Conn, data []byte) (consumed int)
	// Notify reports an event. A Protocol should ignore those that it does not know.
	Notify(c *Conn, event Event)
	// Closed is the last call, also for a dial that failed. The cause is what
	// Close or Abort was given, or else the socket's error, if it had one.
	Closed(c *Conn, cause error)
}

// Event is something that happened to a connection, other than bytes arriving.
type Event uint8

const (
	// Connected means that a dial, and its TLS handshake, have succeeded.
	Connected Event = iota + 1
	// Passed means that the bytes of Conn.Pass have all gone to the partner.
	Passed
	// Flushed means that output which had to wait has now been sent.
	Flushed
	// EndOfInput means that the peer has closed or reset its side, and that
	// Receive has seen all it sent. The connection stays until it is closed.
	EndOfInput
	// TimerFired answers Conn.SetTimer.
	TimerFired
	// Drain asks to finish what is owed and then close, because the listener is
	// closing or the connection is too old or over a limit. It comes when
	// Receive has seen the bytes that had arrived by then.
	Drain
	// HungUp means that the peer has closed or reset its side while the connection is not being read:
	// it is paused, or waits for its partner's output or for memory. It comes at most once, and
	// EndOfInput still follows when Receive has seen the rest.
	HungUp
	// ListenerClosing means that the listener has begun to close. It comes once and at once, also to a
	// connection that is paused or has had Drain for another reason. Otherwise Drain follows.
	ListenerClosing
)

type connState uint8

const (
	stateDialling  connState = iota
	statePreparing           // PROXY header, quotas, TLS handshake: the protocol is one of ours
	stateServing
	stateClosing
	stateClosed
)

// The lists of its loop in which a connection stands.
const (
	listedRead uint8 = 1 << iota
	listedFlush
	listedMove
	listedRing
)

// Conn is a connection. Its methods and fields are for its loop only. Once it
// is closed, its methods do nothing, apart from Offload.
type Conn struct {
	loop     *Loop
	protocol Protocol
	partner  *Conn // the other half of a relay
	tls      *tlsTransport
	fd       int
	slot     uint32
	holds    int32 // tasks that will come back to this loop

	state  connState
	listed uint8
	drain  drainState
	// What the poller last said, until a call finds otherwise.
	readable, writable, hungUp bool
	owed                       bool // see SetOwed
	toldClosing                bool // ListenerClosing was sent
	moving                     bool // it should go to another loop
	counted                    bool // in its address's quota

	in  input
	out output

	openedAt, activeAt time.Duration
	deadline           time.Duration // of the present state, or for serving, of the connection's age; zero: none
	housekeeping       wheel.Timer[expirer]
	timers             *Timer // linked by next
	cause              error

	peer Peer
}

// Peer describes the other end.
func (c *Conn) Peer() *Peer { return &c.peer }

// LoopID is the ID of the loop that has the connection now, for sharding counters.
func (c *Conn) LoopID() int { return c.loop.id }

func (c *Conn) accepted() bool { return c.peer.listener != nil }

// pipeline returns the connection's Session machinery, or nil if it has a Protocol.
func (c *Conn) pipeline() *pipeline {
	p, _ := c.protocol.(*pipeline)
	return p
}

func (c *Conn) note(flags poller.Flags) {
	if flags&poller.Writable != 0 && !c.writable {
		c.writable = true
		c.wakeOutput()
	}
	if flags&poller.HungUp != 0 {
		c.noteHangUp()
	}
	if flags&poller.Readable != 0 {
		c.readable = true
		c.listForReading()
	}
}

func (c *Conn) noteHangUp() {
	c.hungUp = true
	if p := c.pipeline(); p != nil {
		p.interrupt(PeerClosed)
	}
}

func (c *Conn) notify(event Event) {
	if c.state < stateClosing {
		defer c.contain()
		c.protocol.Notify(c, event)
	}
}

// contain, when deferred, turns a panic into the end of this connection and its partner.
func (c *Conn) contain() {
	if value := recover(); value != nil {
		err := c.loop.reactor.reportPanic(fmt.Sprint(value))
		c.Abort(err)
		if c.partner != nil {
			c.partner.Abort(err)
		}
	}
}

func (r *Reactor) reportPanic(message string) error {
	r.logPeer(slog.LevelError, "a handler panicked", slog.String("panic", message), slog.String("stack", string(debug.Stack())))
	return fmt.Errorf("its handler panicked: %s", message)
}

// SetOwed tells whether the peer is waiting for a reply, which exempts it from the idle timeout.
func (c *Conn) SetOwed(owed bool) { c.owed = owed }

// holdUntilCalled keeps the connection on its loop until the function returned is called,
// once, from any goroutine. That runs f on the loop, even if c has closed.
func (c *Conn) holdUntilCalled() func(f func()) {
	l := c.hold()
	return func(f func()) { l.Post(func() { c.unhold(f) }) }
}

// Offload runs work on a worker, and then done on the loop, even if c has closed.
// If work panics, c is aborted instead.
func (c *Conn) Offload(work, done func()) {
	l := c.hold()
	l.submit(newCall(l, func() {
		defer func() {
			if value := recover(); value != nil {
				err := l.reactor.reportPanic(fmt.Sprint(value))
				done = func() { c.Abort(err) }
			}
		}()
		work()
	}, func() { c.unhold(done) }))
}

func (c *Conn) hold() *Loop {
	c.holds++
	c.loop.holds++
	return c.loop
}

func (c *Conn) unhold(f func()) {
	c.holds--
	c.loop.holds--
	c.considerMoving()
	defer c.contain()
	f()
}
