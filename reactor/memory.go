package reactor

import (
	"container/list"
	"runtime"
	"sync"
	"sync/atomic"
)

// tier says how much of a pool a claim may fill. Half-received frames come
// last, so that however many of them stall, whole ones still pass.
type tier uint8

const (
	tierArrived tier = iota // bytes that are already in the kernel: all of the pool
	tierSmall               // part of a small frame: three quarters
	tierLarge               // part of a large frame: half
	tierCount
)

// maxSmallFrameBytes is the largest frame of tierSmall, unless that is over a sixteenth of the pool.
const maxSmallFrameBytes = 2 << 20

// poolCount is the number of a reactor's pools.
const poolCount = 4

// memoryPool is a budget that all loops share.
//
// Half-received frames could fill their share and wait for each other for
// ever. So those who are refused also queue for the overdraft: one at a time,
// oldest first, a connection may take what its frame needs outside the budget.
type memoryPool struct {
	index int // of its queues in a loop
	limit int64
	freed func()

	used      atomic.Int64
	overdrawn atomic.Int64 // kept apart, or one huge frame would stop all the small ones
	waiting   atomic.Int32 // written under mu
	depleted  stopwatch    // likewise

	mu        sync.Mutex
	overdraws *waiter
	queue     list.List // of *waiter, for the overdraft
}

func (p *memoryPool) ceiling(t tier) int64 { return p.limit - p.limit/4*int64(t) }

func (p *memoryPool) tierOf(frameBytes int) tier {
	if int64(frameBytes) <= min(maxSmallFrameBytes, p.limit/16) {
		return tierSmall
	}
	return tierLarge
}

// exceedsShare says that a frame is too large for the pool to hold while it arrives, and for its buffer to be recycled.
func (p *memoryPool) exceedsShare(frameBytes int) bool {
	return frameBytes > maxRecycledBytes && int64(frameBytes) > p.ceiling(tierLarge)
}

func (p *memoryPool) fits(size int, t tier) bool { return p.used.Load()+int64(size) <= p.ceiling(t) }

// scarce says that someone waits, or that bytes which could not be refused have filled the pool.
func (p *memoryPool) scarce() bool { return p.waiting.Load() > 0 || !p.fits(0, tierArrived) }

func (p *memoryPool) tryCharge(size int, t tier) bool {
	for {
		used := p.used.Load()
		if used+int64(size) > p.ceiling(t) {
			return false
		}
		if p.used.CompareAndSwap(used, used+int64(size)) {
			return true
		}
	}
}

func (p *memoryPool) charge(size int) { p.used.Add(int64(size)) }

func (p *memoryPool) refund(size int) {
	p.used.Add(-int64(size))
	if p.waiting.Load() > 0 {
		p.freed()
	}
}

// window is the most that one read may bring. Any read can leave bytes that
// must be kept, so reads shrink as the pool fills, to the smallest at five eighths.
func (p *memoryPool) window() int {
	return int(min(max((p.limit/8*5-p.used.Load())/16, minBufferBytes), maxTurnBytes))
}

func (p *memoryPool) stats() MemoryStats {
	return MemoryStats{Limit: p.limit, Used: p.used.Load() + p.overdrawn.Load(), Waiting: int(p.waiting.Load()), Depleted: p.depleted.total()}
}

// waiter is a connection that is not read for lack of memory.
type waiter struct {
	loop *Loop
	pool *memoryPool

	// The loop's own.
	conn    *Conn // nil once it waits no more
	size    int
	tier    tier
	inLoop  *list.Element
	granted bool // it may overdraw

	// Under the pool's mu.
	inPool     *list.Element
	frameBytes int
}

func (p *memoryPool) countWaiter(change int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if waiting := p.waiting.Add(change); waiting == 0 {
		p.depleted.stop(clock())
	} else if waiting == change {
		p.depleted.start(clock())
	}
}

// join queues w for the overdraft, unless it is queued.
func (p *memoryPool) join(w *waiter, frameBytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.inPool == nil && p.overdraws != w {
		w.inPool, w.frameBytes = p.queue.PushBack(w), frameBytes
		p.grant()
	}
}

// leave ends w's turn to overdraw, or takes it out of the queue.
func (p *memoryPool) leave(w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.overdraws == w {
		p.overdraws = nil
		p.grant()
	} else if w.inPool != nil {
		p.queue.Remove(w.inPool)
		w.inPool = nil
	}
}

func (p *memoryPool) grant() {
	if p.overdraws != nil || p.queue.Len() == 0 {
		return
	}
	w := p.queue.Remove(p.queue.Front()).(*waiter)
	p.overdraws, w.inPool = w, nil
	admit := func() {
		if w.conn != nil { // or else it has left, and passed the turn on
			w.granted = true
			w.conn.wakeInput()
		}
	}
	if !p.exceedsShare(w.frameBytes) {
		w.loop.Post(admit)
		return
	}
	go func() {
		runtime.GC() // Go collects only after an allocation, so this frame's buffer would come on top of the last one's
		w.loop.Post(admit)
	}()
}

// inputPool is charged for what c has received, and for what its partner has not yet sent of that.
func (c *Conn) inputPool() *memoryPool {
	if c.accepted() {
		return c.loop.reactor.requestMemory
	}
	return c.loop.reactor.responseMemory
}

func (c *Conn) outputPool() *memoryPool {
	if c.accepted() {
		return c.loop.reactor.responseMemory
	}
	return c.loop.reactor.requestMemory
}

func (w *waiter) queue() *list.List { return &w.loop.memoryWaiters[w.pool.index][w.tier] }

// awaitMemory leaves c unread until size bytes of its tier may be free, or it may overdraw.
func (c *Conn) awaitMemory(pool *memoryPool, size int, t tier, mayOverdraw bool) {
	if c.in.waiter != nil && c.in.waiter.pool != pool {
		c.stopAwaitingMemory()
	}
	l, w := c.loop, c.in.waiter
	if w == nil {
		w = &waiter{loop: l, pool: pool, conn: c}
		c.in.waiter = w
		pool.countWaiter(1)
	} else if w.tier != t {
		w.queue().Remove(w.inLoop)
		w.inLoop = nil
	}
	w.size, w.tier = size, t
	if w.inLoop == nil {
		w.inLoop = w.queue().PushBack(w)
		// Memory may have been freed before anyone could see that we wait, so look once more.
		l.awaited.Or(signalMemory)
		l.signals.Or(signalMemory)
	}
	if mayOverdraw {
		pool.join(w, c.in.want)
	}
}

// stopAwaitingMemory also gives up the overdraft, unless c's buffer has taken it over.
func (c *Conn) stopAwaitingMemory() {
	w := c.in.waiter
	if w == nil {
		return
	}
	w.queue().Remove(w.inLoop)
	c.in.waiter, w.conn = nil, nil
	w.pool.countWaiter(-1)
	if c.in.held == nil || c.in.held.overdraft != w {
		w.pool.leave(w)
	}
	c.loop.signals.Or(signalMemory) // room that was counted for c may be left over
}

// wakeMemoryWaiters wakes, oldest first, as many as there seems to be room for.
func (l *Loop) wakeMemoryWaiters() {
	waiting := false
	for i := range l.memoryWaiters {
		promised := 0
		for t := range tierCount {
			for e := l.memoryWaiters[i][t].Front(); e != nil; e = e.Next() {
				waiting = true
				w := e.Value.(*waiter)
				if !w.pool.fits(promised+w.size, t) {
					break
				}
				promised += w.size
				w.conn.wakeInput()
			}
		}
	}
	if !waiting {
		l.awaited.And(^signalMemory)
	}
}
