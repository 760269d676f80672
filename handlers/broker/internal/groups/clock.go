package groups

import "time"

// A clock is the coordinator's only source of time, so that tests can move it.
type clock interface {
	Now() time.Time
	// AfterFunc calls fire after delay, never from inside AfterFunc, unless stop is called first.
	AfterFunc(delay time.Duration, fire func()) (stop func() bool)
}

type systemClock struct{}

func (systemClock) Now() time.Time { return time.Now() }

func (systemClock) AfterFunc(delay time.Duration, fire func()) func() bool {
	return time.AfterFunc(delay, fire).Stop
}

// An alarm holds at most one scheduled call. The coordinator's lock guards it.
type alarm struct {
	stop   func() bool
	serial uint64 // disowns a timer that fired, but was still waiting for the lock when it was cancelled
}

func (a *alarm) cancel() {
	a.serial++
	if a.stop != nil {
		a.stop()
		a.stop = nil
	}
}

// schedule replaces the alarm's call. fire runs under the lock.
func (c *Coordinator) schedule(a *alarm, delay time.Duration, fire func()) {
	a.cancel()
	serial := a.serial
	a.stop = c.clock.AfterFunc(delay, func() {
		c.mu.Lock()
		defer c.unlock()
		if a.serial == serial {
			a.stop = nil
			fire()
		}
	})
}

func millis(count int32) time.Duration { return time.Duration(count) * time.Millisecond }
