package reactor

import "github.com/headgate-kafka/headgate/reactor/internal/socket"

// gatherGrowth is the factor by which a connection's own buffer grows when it is full.
const gatherGrowth = 4

// keep copies unconsumed bytes off the slab, with room to gather more if the pool has it.
func (c *Conn) keep(rest []byte) {
	in, pool := &c.in, c.inputPool()
	if size := nextCapacity(len(rest), in.want); in.want > maxCarryBytes && pool.tryCharge(size, pool.tierOf(in.want)) {
		in.held = c.loop.newBuffer(size)
		in.held.pool = pool
		copy(in.held.bytes, rest)
	} else {
		in.held = c.loop.copyCharged(rest, pool)
	}
	in.start, in.end = 0, len(rest)
}

// nextCapacity follows the bytes received, not the length declared. It skips a
// last small step, so that the old and the new buffer together stay near the frame's size.
func nextCapacity(have, want int) int {
	if size := max(gatherGrowth*have, minBufferBytes); 2*size < want {
		return capacityFor(size)
	}
	return capacityFor(max(have, want))
}

// gather reads straight into the held buffer, and no further than is wanted.
func (c *Conn) gather(budget int) (n int, starved bool) {
	in := &c.in
	have := in.end - in.start
	goal := in.want
	if goal <= have {
		goal = have + minBufferBytes
	}
	if in.end == len(in.held.bytes) && !c.growHeld(goal) {
		return 0, true
	}
	n = c.read(in.held.bytes[in.end:min(in.start+goal, in.end+budget, len(in.held.bytes))])
	if in.end += n; n > 0 {
		c.showHeld()
	}
	return n, false
}

// growHeld moves to a new buffer. It never compacts the old one, whose earlier frames a worker may be reading.
func (c *Conn) growHeld(goal int) bool {
	in, pool := &c.in, c.inputPool()
	old, have := in.held, in.end-in.start
	size, t := nextCapacity(have, goal), pool.tierOf(goal)
	var overdraft *waiter
	switch whole := capacityFor(goal); {
	case old.overdraft != nil:
		overdraft = old.overdraft
		old.overdraft, old.pool = nil, nil // the turn passes to the new buffer
		pool.overdrawn.Add(-int64(len(old.bytes)))
	case pool.tryCharge(size, t):
	case socket.Unread(c.fd) >= goal-have && pool.tryCharge(whole, tierArrived):
		size = whole
	case in.waiter != nil && in.waiter.granted:
		overdraft = in.waiter
	default:
		c.awaitMemory(pool, size, t, true)
		return false
	}
	if overdraft != nil {
		if pool.exceedsShare(goal) {
			size = capacityFor(goal) // growing in steps would hold it one and a half times
		}
		pool.overdrawn.Add(int64(size))
	}
	grown := c.loop.newBuffer(size)
	grown.pool, grown.overdraft = pool, overdraft
	copy(grown.bytes, in.bytes())
	in.held, in.start, in.end = grown, 0, have
	c.loop.release(old)
	c.stopAwaitingMemory()
	return true
}

func (c *Conn) showHeld() {
	in := &c.in
	in.unshown = false
	rest := c.show(in.bytes(), in.held)
	switch {
	case len(rest) == 0:
		c.dropHeld()
	case in.overdraws() && len(rest) < in.end-in.start:
		// The frame for which it overdrew is done.
		old := in.held
		in.held, in.start, in.end = c.loop.copyCharged(rest, c.inputPool()), 0, len(rest)
		c.loop.release(old)
	default:
		in.start = in.end - len(rest)
	}
}

func (c *Conn) dropHeld() {
	if c.in.held != nil {
		c.loop.release(c.in.held)
		c.in.held, c.in.start, c.in.end = nil, 0, 0
	}
}
