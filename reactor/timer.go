package reactor

import (
	"math"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/wheel"
)

// expirer owns a timer on a loop's wheel.
type expirer interface {
	expire()
}

// never is later than any deadline, and far enough from overflow to be added to.
const never = time.Duration(math.MaxInt64 / 2)

func after(start, delay time.Duration) time.Duration { return start + min(delay, never) }

// Timer calls a function on its loop, to the millisecond and never early. Its methods are for that loop only.
type Timer struct {
	loop  *Loop
	entry wheel.Timer[expirer]
	fire  func() // nil for the timer of Conn.SetTimer
	conn  *Conn  // that it belongs to, if any
	next  *Timer // of the same connection
}

// NewTimer returns a timer that is not running.
func (l *Loop) NewTimer(fire func()) *Timer {
	t := &Timer{loop: l, fire: fire}
	t.entry.Owner = t
	return t
}

// NewTimer returns a timer that is not running and that belongs to c for as long as c lives. It moves with c
// between loops and never fires once c is closing. A panic in fire is treated as one in c's Protocol.
func (c *Conn) NewTimer(fire func()) *Timer {
	t := c.loop.NewTimer(fire)
	t.conn, t.next = c, c.timers
	c.timers = t
	return t
}

// Reset makes the timer fire once, after delay.
func (t *Timer) Reset(delay time.Duration) {
	if t.conn == nil || t.conn.phase < closing {
		t.loop.timers.Schedule(&t.entry, after(clock(), delay))
	}
}

// Stop keeps the timer from firing.
func (t *Timer) Stop() { t.loop.timers.Cancel(&t.entry) }

func (t *Timer) expire() {
	switch c := t.conn; {
	case c == nil:
		t.fire()
	case t.fire == nil:
		c.notify(TimerFired)
	case c.phase < closing:
		defer c.contain()
		t.fire()
	}
}

// SetTimer reports TimerFired after delay, in place of any earlier setting. Zero or less only cancels.
func (c *Conn) SetTimer(delay time.Duration) {
	t := c.timers
	for t != nil && t.fire != nil {
		t = t.next
	}
	switch {
	case delay > 0 && t == nil:
		c.NewTimer(nil).Reset(delay)
	case delay > 0:
		t.Reset(delay)
	case t != nil:
		t.Stop()
	}
}
