package reactor

import (
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/headgate-kafka/headgate/reactor/internal/input"
	"github.com/headgate-kafka/headgate/reactor/internal/output"
	"github.com/headgate-kafka/headgate/reactor/internal/poller"
	"github.com/headgate-kafka/headgate/reactor/internal/transport"
)

// Conn is a connection. Its methods and fields are for its loop only. Once it
// is closed, its methods do nothing, apart from Offload and Unpin.
//
// It joins four parts, none of which knows it: the transport, the input, the output and the driver.
// reading.go and writing.go move bytes between them, and lifecycle.go says when that is allowed.
type Conn struct {
	loop    *Loop
	driver  driver
	partner *Conn // the other half of a relay

	transport transport.Transport
	in        input.Input
	out       output.Queue
	watchdog  watchdog
	timers    *Timer // the user's, linked by next
	peer      Peer

	cause     error // for Protocol.Closed
	drainMark int64 // transport.Received, once all that had arrived when the drain began is read
	slot      uint32
	pins      int32 // reasons to stay on this loop

	told    eventSet
	phase   phase
	listed  listSet
	backlog backlog
	reading readingFlags
	owed    bool // see SetOwed
	moving  bool // it should go to another loop
}

// Peer describes the other end.
func (c *Conn) Peer() *Peer { return &c.peer }

// Loop is the loop that has the connection now.
func (c *Conn) Loop() *Loop { return c.loop }

// LoopID is the ID of that loop, for sharding counters.
func (c *Conn) LoopID() int { return c.loop.id }

// SetOwed tells whether the peer is waiting for a reply, which exempts it from the idle timeout.
func (c *Conn) SetOwed(owed bool) { c.owed = owed }

func (c *Conn) accepted() bool { return c.peer.listener != nil }

// note takes in an event of the poller.
func (c *Conn) note(flags poller.Flags) {
	if flags&poller.Writable != 0 && !c.transport.Writable() {
		c.list(toFlush)
	}
	c.transport.Note(flags)
	if flags&poller.HungUp != 0 {
		c.driver.peerHungUp()
	}
	if flags&poller.Readable != 0 {
		c.list(toRead)
	}
}

func (c *Conn) notify(event Event) {
	if c.phase < closing {
		defer c.contain()
		c.driver.Notify(c, event)
	}
}

func (c *Conn) notifyOnce(event Event) {
	if !c.told.has(event) {
		c.told |= 1 << event
		c.notify(event)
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

// guard runs work, and returns its panic as an error.
func (r *Reactor) guard(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = r.reportPanic(fmt.Sprint(value))
		}
	}()
	return work()
}

// Offload runs work on a worker, and then done on the loop, even if c has closed.
// If work panics, c is aborted instead.
func (c *Conn) Offload(work, done func()) {
	l := c.loop
	c.Pin()
	l.submit(newCall(l, func() {
		if err := l.reactor.guard(func() error { work(); return nil }); err != nil {
			done = func() { c.Abort(err) }
		}
	}, func() { c.unpinAndCall(done) }))
}

// goAndReturn is Offload for work that may block, and so gets a goroutine of its own.
func (c *Conn) goAndReturn(work func() error, done func(error)) {
	l := c.loop
	c.Pin()
	l.away++
	go func() {
		err := l.reactor.guard(work)
		l.Post(func() { c.unpinAndCall(func() { done(err) }) })
	}()
}

func (c *Conn) unpinAndCall(f func()) {
	c.loop.away--
	c.Unpin()
	defer c.contain()
	f()
}
