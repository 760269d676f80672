package reactor

import (
	"slices"
	"time"
)

// A connection moves to another loop together with its partner, its buffers
// and its timers, and only at rest: when no other goroutine holds a task that
// would return to the old loop. A relay is at rest even in the middle of a
// frame. A pipeline starts no more requests, and waits for those it has.

func (l *Loop) retire() {
	l.retiring = true
	l.shed(0)
}

// shed marks all accepted connections beyond the first keep for moving.
func (l *Loop) shed(keep int) {
	l.eachConn(func(c *Conn) {
		if c.accepted() && !c.moving {
			if keep--; keep < 0 {
				c.moving = true
				c.considerMoving()
			}
		}
	})
}

// considerMoving is called when c, or its partner, may have come to rest.
func (c *Conn) considerMoving() {
	if !c.accepted() {
		c = c.partner
	}
	if c != nil && c.moving && c.listed&listedMove == 0 {
		c.listed |= listedMove
		c.loop.toMove.add(c)
	}
}

func (c *Conn) atRest() bool {
	p := c.pipeline()
	return c.holds == 0 && (p == nil || p.atRest())
}

func (c *Conn) mayMove() bool {
	to := c.partner
	return c.state == stateServing && c.atRest() &&
		(to == nil || to.atRest() && (to.state == stateServing || to.state == stateClosed && !to.registered()))
}

// registered is false once a closed connection has been reaped.
func (c *Conn) registered() bool {
	return int(c.slot) < len(c.loop.slots) && c.loop.slots[c.slot].conn == c
}

// moveConns ends a turn. It hands nothing over until the old loop has forgotten all who leave.
func (l *Loop) moveConns() {
	if l.toMove.empty() {
		return
	}
	var arrivals []*task
	l.toMove.each(func(c *Conn) {
		if c.listed &^= listedMove; !c.mayMove() {
			return
		}
		if p := c.pipeline(); p != nil {
			p.detachFrames()
		}
		c.moving = false
		target, partner := l.reactor.pickLoop(), c.partner
		timerDue, partnerTimerDue := c.depart(target), partner.depart(target)
		arrivals = append(arrivals, newCall(target, nil, func() {
			partner.resettle(partnerTimerDue)
			c.resettle(timerDue)
		}))
	})
	for _, list := range [...]*connList{&l.toRead, &l.toFlush, &l.ringWaiters} {
		list.conns = slices.DeleteFunc(list.conns, func(c *Conn) bool { return c.listed == 0 })
	}
	for _, arrival := range arrivals {
		l.population.Add(-1)
		arrival.loop.post(arrival)
	}
}

// depart returns when the connection's own timer is due, or zero.
func (c *Conn) depart(target *Loop) (timerDue time.Duration) {
	if c == nil {
		return 0
	}
	l := c.loop
	if c.state != stateClosed {
		c.stopAwaitingMemory()
		l.timers.Cancel(&c.housekeeping)
		l.unregister(c)
		if err := l.poller.Remove(c.fd); err != nil {
			// Harmless: the slot's generation has changed, so its events are ignored.
			l.config.Logger.Warn("cannot stop watching a connection that moves", "error", err)
		}
	}
	if c.timer != nil {
		if c.timer.entry.Scheduled() {
			timerDue = c.timer.entry.Due()
		}
		c.timer.Stop()
		c.timer.loop = target
	}
	c.loop, c.listed = target, 0
	c.peer.home.Store(target)
	return timerDue
}

func (c *Conn) resettle(timerDue time.Duration) {
	if c == nil || c.state == stateClosed {
		return
	}
	if timerDue != 0 {
		c.loop.timers.Schedule(&c.timer.entry, timerDue)
	}
	c.arrive()
	c.wakeInput()
	c.wakeOutput()
}

// arrive takes a connection onto its loop, and tells it what it missed on the way.
func (c *Conn) arrive() {
	l := c.loop
	if err := l.register(c); err != nil {
		c.Reset(err)
		return
	}
	c.housekeeping.Owner = c
	c.scheduleHousekeeping()
	if !c.accepted() {
		return
	}
	if c.moving = l.retiring; c.moving {
		c.considerMoving()
	}
	if listener := c.peer.listener; listener.aborting.Load() {
		c.Reset(ErrStopped)
	} else if listener.closing.Load() && c.state == stateServing {
		c.beginDrain()
	}
}
