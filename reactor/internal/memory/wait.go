package memory

import (
	"container/list"
	"runtime"
)

// Claim is room that a pool has refused. The zero value means that nothing was refused.
type Claim struct {
	Pool       *Pool
	Size       int
	Tier       Tier
	FrameBytes int // if set, the claim also queues for the exemption, for a frame of this size
}

// Queues holds one loop's waiters, oldest first. It is for that loop only.
type Queues struct {
	Post    func(func()) bool // runs a function on the loop
	Recheck func()            // has the loop call Wake soon, and whenever a pool is refunded

	lists map[*Pool]*[tierCount]list.List
}

type waiterState uint8

const (
	waiting waiterState = iota
	granted             // it may ask for an ExemptBuffer
	done                // it has left, or a buffer has taken over its exemption
)

// Waiter is a connection that is not read until its claim may fit.
type Waiter struct {
	// Set by Await.
	queues *Queues
	pool   *Pool
	wake   func()

	// The loop's own.
	claim  Claim
	state  waiterState
	inLoop *list.Element

	// Under the pool's mu.
	inPool     *list.Element
	frameBytes int
}

// Await has wake called when the claim may fit. A connection that waits already passes its Waiter, and keeps its place.
func (q *Queues) Await(w *Waiter, claim Claim, wake func()) *Waiter {
	if w != nil && w.pool != claim.Pool {
		w.Leave()
		w = nil
	}
	if q.lists[claim.Pool] == nil {
		if q.lists == nil {
			q.lists = make(map[*Pool]*[tierCount]list.List)
		}
		q.lists[claim.Pool] = new([tierCount]list.List)
	}
	if w == nil {
		w = &Waiter{queues: q, pool: claim.Pool, wake: wake}
		w.pool.countWaiter(1)
	} else if w.claim.Tier != claim.Tier {
		w.list().Remove(w.inLoop)
		w.inLoop = nil
	}
	w.claim = claim
	if w.inLoop == nil {
		w.inLoop = w.list().PushBack(w)
		q.Recheck() // memory may have been freed before anyone could see that we wait
	}
	if claim.FrameBytes > 0 {
		w.pool.join(w, claim.FrameBytes)
	}
	return w
}

func (w *Waiter) list() *list.List { return &w.queues.lists[w.pool][w.claim.Tier] }

// Leave ends the wait. It gives up the exemption, unless a buffer has taken that over.
func (w *Waiter) Leave() {
	w.list().Remove(w.inLoop)
	w.pool.countWaiter(-1)
	if w.state != done {
		w.state = done
		w.pool.leave(w)
	}
	w.queues.Recheck() // room that was counted for w may be left over
}

// Wake wakes as many as there seems to be room for, and reports whether any still stand in a queue.
func (q *Queues) Wake() (queued bool) {
	for pool, tiers := range q.lists {
		promised := 0
		for t := range tierCount {
			for e := tiers[t].Front(); e != nil; e = e.Next() {
				queued = true
				w := e.Value.(*Waiter)
				if !pool.Fits(promised+w.claim.Size, t) {
					break
				}
				promised += w.claim.Size
				w.wake()
			}
		}
	}
	return queued
}

func (p *Pool) countWaiter(change int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := p.waiting.Add(change)
	if p.Depleted != nil && (count == 0 || count == change) {
		p.Depleted(count > 0)
	}
}

// join queues w for the exemption, unless it is queued.
func (p *Pool) join(w *Waiter, frameBytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.inPool == nil && p.exempted != w {
		w.inPool, w.frameBytes = p.queue.PushBack(w), frameBytes
		p.grant()
	}
}

// leave ends w's exemption, or takes it out of the queue for one.
func (p *Pool) leave(w *Waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.exempted == w {
		p.exempted = nil
		p.grant()
	} else if w.inPool != nil {
		p.queue.Remove(w.inPool)
		w.inPool = nil
	}
}

func (p *Pool) grant() {
	if p.exempted != nil || p.queue.Len() == 0 {
		return
	}
	w := p.queue.Remove(p.queue.Front()).(*Waiter)
	p.exempted, w.inPool = w, nil
	admit := func() {
		if w.state == waiting { // or else it has left, and passed the exemption on
			w.state = granted
			w.wake()
		}
	}
	if !p.exceedsShare(w.frameBytes) {
		w.queues.Post(admit)
		return
	}
	go func() {
		runtime.GC() // Go collects only after an allocation, so this frame's buffer would come on top of the last one's
		w.queues.Post(admit)
	}()
}
