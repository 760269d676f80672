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
	fire  func()
}

// NewTimer returns a timer that is not running.
func (l *Loop) NewTimer(fire func()) *Timer {
	t := &Timer{loop: l, fire: fire}
	t.entry.Owner = t
	return t
}

// Reset makes the timer fire once, after delay.
func (t *Timer) Reset(delay time.Duration) { t.loop.timers.Schedule(&t.entry, after(clock(), delay)) }

// Stop keeps the timer from firing.
func (t *Timer) Stop() { t.loop.timers.Cancel(&t.entry) }

func (t *Timer) expire() { t.fire() }

// SetTimer reports TimerFired after delay, in place of any earlier setting. Zero or less only cancels.
func (c *Conn) SetTimer(delay time.Duration) {
	if delay <= 0 || c.state == stateClosed {
		if c.timer != nil {
			c.timer.Stop()
		}
		return
	}
	if c.timer == nil {
		c.timer = c.loop.NewTimer(func() { c.notify(TimerFired) })
	}
	c.timer.Reset(delay)
}
