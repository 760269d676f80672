package reactor

import "slices"

// A connection moves to another loop together with its partner, its buffers and its timers, and only at rest: when
// nothing pins it and no other goroutine has a task that would return to the old loop. A relay is at rest even in the
// middle of a frame. A pipeline starts no more requests, and waits for those that it has.

// Pin keeps c on its loop, and that loop alive, until Unpin has been called as often. It is
// for a connection to which other things on the loop refer. Once Moving is true, let the pins run out.
func (c *Conn) Pin() {
	c.pins++
	c.loop.pins++
}

// Unpin undoes one Pin.
func (c *Conn) Unpin() {
	c.pins--
	c.loop.pins--
	c.considerMoving()
}

// Moving reports whether c will go to another loop as soon as nothing pins it.
func (c *Conn) Moving() bool { return c.moving }

func (l *Loop) retire() {
	l.end(retiring)
	l.shed(0)
}

// shed marks all accepted connections beyond the first keep for moving.
func (l *Loop) shed(keep int) {
	l.eachConn(func(c *Conn) {
		if !c.accepted() || c.moving {
			return
		}
		keep--
		if keep < 0 {
			c.moving = true
			c.notify(Moving)
			c.considerMoving()
		}
	})
}

// considerMoving is called when c, or its partner, may have come to rest.
func (c *Conn) considerMoving() {
	if !c.accepted() {
		c = c.partner
	}
	if c != nil && c.moving {
		c.list(toMove)
	}
}

func (l *Loop) mayMove(c *Conn) bool {
	atRest := func(c *Conn) bool { return c.pins == 0 && c.driver.atRest() }
	to := c.partner
	return c.phase.isServing() && atRest(c) &&
		(to == nil || atRest(to) && (to.phase.isServing() || to.phase == closed && !l.has(to)))
}

// has is false for a connection that has been reaped, or is between loops.
func (l *Loop) has(c *Conn) bool { return int(c.slot) < len(l.slots) && l.slots[c.slot].conn == c }

// moveConns ends a turn. It hands nothing over until the old loop has forgotten all who leave.
func (l *Loop) moveConns() {
	if !l.hasListed(toMove) {
		return
	}
	var arrivals []*task
	l.each(toMove, func(c *Conn) {
		if !l.mayMove(c) {
			return
		}
		c.moving = false
		target, partner := l.reactor.pickLoop(), c.partner
		timers, partnerTimers := l.depart(c, target), l.depart(partner, target)
		arrivals = append(arrivals, newCall(target, nil, func() {
			target.resettle(partner, partnerTimers)
			target.resettle(c, timers)
		}))
	})
	for id := range l.lists {
		l.lists[id].conns = slices.DeleteFunc(l.lists[id].conns, func(c *Conn) bool { return c.listed == 0 })
	}
	for _, arrival := range arrivals {
		l.population.Add(-1)
		arrival.loop.post(arrival)
	}
}

// depart returns the connection's timers that were running.
func (l *Loop) depart(c *Conn, target *Loop) (running []*Timer) {
	if c == nil {
		return nil
	}
	c.out.Unpack()
	if c.phase != closed {
		c.in.StopWaiting()
		l.timers.Cancel(&c.watchdog.timer)
		l.unregister(c)
		if err := l.poller.Remove(c.transport.FD()); err != nil {
			// Harmless: the slot's generation has changed, so its events are ignored.
			l.config.Logger.Warn("cannot stop watching a connection that moves", "error", err)
		}
	}
	for t := c.timers; t != nil; t = t.next {
		if t.entry.Scheduled() {
			running = append(running, t)
		}
		t.Stop()
		t.loop = target
	}
	c.loop, c.listed = target, 0
	c.peer.home.Store(target)
	return running
}

func (l *Loop) resettle(c *Conn, running []*Timer) {
	if c == nil || c.phase == closed {
		return
	}
	for _, t := range running {
		l.timers.Schedule(&t.entry, t.entry.Due())
	}
	l.arrive(c)
	c.wakeInput()
	c.list(toFlush)
}

// arrive takes a connection onto the loop, and tells it what it missed on the way.
func (l *Loop) arrive(c *Conn) {
	c.transport.Shared = &l.shared
	if err := l.register(c); err != nil {
		c.Reset(err)
		return
	}
	c.watchdog.schedule()
	if !c.accepted() {
		return
	}
	c.moving = l.life == retiring
	c.considerMoving()
	if listener := c.peer.listener; listener.aborting.Load() {
		c.Reset(ErrStopped)
	} else if listener.closing.Load() && c.phase.isServing() {
		c.beginDrain()
	}
	c.planRetirement()
}

// adopt begins a connection's life on the loop.
func (l *Loop) adopt(c *Conn) {
	c.watchdog.start(c)
	c.peer.conn = c
	c.peer.home.Store(l)
	l.arrive(c)
}
