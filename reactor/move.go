package reactor

import "slices"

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
		timers, partnerTimers := c.depart(target), partner.depart(target)
		arrivals = append(arrivals, newCall(target, nil, func() {
			partner.resettle(partnerTimers)
			c.resettle(timers)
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

// depart returns the connection's timers that were running.
func (c *Conn) depart(target *Loop) (running []*Timer) {
	if c == nil {
		return nil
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

func (c *Conn) resettle(running []*Timer) {
	if c == nil || c.state == stateClosed {
		return
	}
	for _, t := range running {
		c.loop.timers.Schedule(&t.entry, t.entry.Due())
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
