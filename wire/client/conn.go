package client

import (
	"cmp"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/reactor"
)

// maxIdle is how long an unused connection is kept. It is under the ten minutes after which a broker hangs up, so
// that no request meets that hang-up on its way.
const maxIdle = 9 * time.Minute

// A Conn is the connection to one broker. It dials when it has something to send, and again, after a backoff, when
// it has more after a failure. Requests are written one at a time and in order. A failure ends every request, written
// or not, oldest first.
//
// Its methods must be called on its loop, where its callbacks run too. A callback may call any of them.
// One that panics loses the socket at best, and otherwise ends the program: see package reactor.
type Conn struct {
	loop    *reactor.Loop
	config  ConnConfig
	address string   // empty while the cluster is looking for the broker
	cluster *Cluster // nil for a Conn that stands alone
	invalid error    // what NewConn found wrong with its arguments

	disconnected func(error) // see OnDisconnect

	socket *socket // nil while disconnected
	unsent queue[pending]
	ending queue[failed] // requests that have failed and have yet to be told

	failures       int // since the last socket that became ready
	dismissals     int // sockets in a row that were lost on their first request
	lastDial       time.Time
	dialAfter      time.Time
	throttledUntil time.Time

	timer     *reactor.Timer // made on first use, since NewConn may run off the loop
	timerDue  time.Time      // zero when the timer is not set
	advancing bool
	closed    bool
}

// A pending request is a Call on its way.
type pending struct {
	Call
	deadline      time.Time // for being written, and then for the response
	version       int16
	correlationID int32
}

type failed struct {
	done func(int16, []byte, error)
	err  error
}

// NewConn returns a connection to the broker at a host:port address. It does no I/O, and any goroutine may call it.
// If the address or the config is not valid, every request fails with the reason.
func NewConn(loop *reactor.Loop, address string, config ConnConfig) *Conn {
	conn := newConn(loop, address, config)
	conn.invalid = cmp.Or(checkAddress(address), config.check())
	return conn
}

func newConn(loop *reactor.Loop, address string, config ConnConfig) *Conn {
	return &Conn{loop: loop, address: address, config: config.withDefaults()}
}

// Send queues a call, and writes it at once if the broker can take it. Its Done may run before Send returns.
func (c *Conn) Send(call Call) {
	switch {
	case c.closed:
		call.Done(0, nil, ErrClosed)
	case c.invalid != nil:
		call.Done(0, nil, c.invalid)
	case c.unsent.size >= c.config.MaxUnsent:
		call.Done(0, nil, c.errorf("%w: the limit is %d", ErrQueueFull, c.config.MaxUnsent))
	default:
		c.unsent.push(pending{Call: call, deadline: time.Now().Add(c.config.UnsentTimeout)})
		c.advance()
	}
}

// Throttle holds back unsent requests for as long as a response has asked. [Conn.Request] calls it by itself.
func (c *Conn) Throttle(duration time.Duration) {
	if duration <= 0 {
		return
	}
	c.throttledUntil = latest(c.throttledUntil, time.Now().Add(duration))
	if c.socket != nil {
		// The broker reads nothing meanwhile, which is no fault of the requests already written.
		for i := range c.socket.inFlight.size {
			c.socket.inFlight.at(i).deadline = c.socket.inFlight.at(i).deadline.Add(duration)
		}
	}
}

// OnDisconnect has f called with the cause each time that the connection is lost, before its requests fail.
// A caller that must know to which broker it is talking can close it there, so that it does not dial again.
func (c *Conn) OnDisconnect(f func(cause error)) { c.disconnected = f }

// Close ends the connection for good. Requests that are not done fail with [ErrClosed].
func (c *Conn) Close() { c.shut(ErrClosed) }

func (c *Conn) shut(err error) {
	c.closed = true
	if c.timer != nil {
		c.timer.Stop()
	}
	c.failAll(err)
}

// advance does all that can be done now, and sets the timer for what cannot. Every event ends here, which is why a
// request never waits for anything but its broker.
func (c *Conn) advance() {
	if c.advancing {
		return // called from a callback: the loop below will see what that changed
	}
	c.advancing = true
	defer c.resumeAfterPanic()
	for c.step() {
	}
	c.advancing = false
	c.setTimer()
}

// resumeAfterPanic picks up on the next turn if a callback has panicked. Where the reactor contains that panic, the
// requests behind it must still be told their outcomes.
func (c *Conn) resumeAfterPanic() {
	if c.advancing {
		c.advancing = false
		c.loop.Post(c.advance)
	}
}

// step does one thing, and reports whether there was one to do.
func (c *Conn) step() bool {
	if c.ending.size > 0 {
		request := c.ending.pop()
		request.done(0, nil, request.err)
		return true
	}
	s := c.socket
	if s != nil && s.writeFinished() {
		request := s.unwritten
		s.unwritten = pending{}
		request.Done(request.version, nil, nil)
		return true
	}
	if c.unsent.size == 0 {
		return false
	}
	now := time.Now()
	switch {
	case s == nil && c.address == "":
		return c.cluster.refreshBrokers()
	case s == nil && !now.Before(c.dialAfter):
		c.lastDial = now
		c.socket = dial(c, now)
		return true
	case s == nil || !s.canWrite() || now.Before(c.throttledUntil):
		return false
	case s.mustRenewLogin():
		if s.inFlight.size > 0 {
			return false
		}
		s.logIn(now)
		return true
	}
	c.write(c.unsent.pop(), now)
	return true
}

func (c *Conn) write(request pending, now time.Time) {
	if request.abandoned != nil && *request.abandoned {
		request.Done(0, nil, ErrClosed)
		return
	}
	key := request.Key
	theirs, served := c.socket.versions[key]
	request.version = min(request.Versions.Max, theirs.Max)
	switch {
	case !served:
		request.Done(0, nil, c.errorf("%w: it does not serve %v", ErrUnsupportedVersion, key))
	case request.version < max(request.Versions.Min, theirs.Min):
		request.Done(0, nil, c.errorf("%w: it serves %v v%d to v%d, and the request is for v%d to v%d",
			ErrUnsupportedVersion, key, theirs.Min, theirs.Max, request.Versions.Min, request.Versions.Max))
	default:
		c.socket.write(request, now)
	}
}

// disconnect gives up the socket after a failure.
func (c *Conn) disconnect(cause error) {
	c.socket.conn.Abort(nil)
	c.failures++
	c.dialAfter = time.Now().Add(c.config.Backoff.Delay(c.failures))
	hadWork := !c.idle()
	if c.cluster != nil {
		c.cluster.distrusted = time.Now() // before the callbacks, which may look a leader up
	}
	err := c.errorf("%w", cause)
	if c.disconnected != nil {
		c.disconnected(err)
	}
	c.failAll(err)
	if c.cluster != nil && hadWork {
		c.cluster.refreshBrokers() // the broker may have moved
	}
}

// failAll closes the socket and fails every request. They are all taken out before any is told, so that a request
// which a callback sends is not failed with them.
func (c *Conn) failAll(err error) {
	if s := c.socket; s != nil {
		for s.inFlight.size > 0 {
			c.ending.push(failed{s.inFlight.pop().Done, err})
		}
		if s.unwritten.Done != nil {
			c.ending.push(failed{s.unwritten.Done, err})
		}
		c.hangUp()
	}
	for c.unsent.size > 0 {
		c.ending.push(failed{c.unsent.pop().Done, err})
	}
	c.advance()
}

func (c *Conn) hangUp() {
	c.socket.conn.Close(nil)
	c.socket = nil
}

func (c *Conn) load() int {
	if c.socket == nil {
		return c.unsent.size
	}
	load := c.unsent.size + c.socket.inFlight.size
	if c.socket.unwritten.Done != nil {
		load++
	}
	return load
}

func (c *Conn) idle() bool { return c.load() == 0 }

// setTimer makes sure of a wake-up by the earliest deadline. A timer that is already due sooner is left alone, so a
// busy connection touches it about once per timeout, not once per request.
func (c *Conn) setTimer() {
	if c.closed {
		return
	}
	var due time.Time
	if c.socket != nil {
		due = c.socket.deadline()
	}
	if c.unsent.size > 0 {
		now := time.Now()
		due = earliest(due, c.unsent.at(0).deadline)
		if c.socket == nil && c.address != "" {
			due = earliest(due, latest(c.dialAfter, now))
		}
		if c.socket != nil && c.socket.canWrite() && !c.throttledUntil.IsZero() {
			due = earliest(due, latest(c.throttledUntil, now))
		}
	}
	if due.IsZero() || !c.timerDue.IsZero() && !due.Before(c.timerDue) {
		return
	}
	if c.timer == nil {
		c.timer = c.loop.NewTimer(c.expire)
	}
	c.timerDue = due
	c.timer.Reset(max(time.Until(due), time.Nanosecond))
}

func (c *Conn) expire() {
	c.timerDue = time.Time{}
	now := time.Now()
	if !now.Before(c.throttledUntil) {
		c.throttledUntil = time.Time{}
	}
	if s := c.socket; s != nil && !now.Before(s.deadline()) {
		if err := s.overdue(); err != nil {
			c.disconnect(err)
		} else {
			c.hangUp()
		}
	}
	for c.unsent.size > 0 && !now.Before(c.unsent.at(0).deadline) {
		request := c.unsent.pop()
		c.ending.push(failed{request.Done,
			c.errorf("%w: %v was not sent within %v", ErrTimeout, request.Key, c.config.UnsentTimeout)})
	}
	c.advance()
}

func (c *Conn) errorf(format string, arguments ...any) error {
	if c.address == "" {
		return fmt.Errorf(format, arguments...)
	}
	return fmt.Errorf("broker %s: %w", c.address, fmt.Errorf(format, arguments...))
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
