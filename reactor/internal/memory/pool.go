package memory

import (
	"container/list"
	"sync"
	"sync/atomic"
)

// Tier says how much of a pool a claim may fill. Half-received frames come
// last, so that however many of them stall, whole ones still pass.
type Tier uint8

const (
	Arrived Tier = iota // bytes that are already in the kernel: all of the pool
	Small               // part of a small frame: three quarters
	Large               // part of a large frame: half
	tierCount
)

// maxSmallFrameBytes is the largest frame that is Small, unless that is over a sixteenth of the pool.
const maxSmallFrameBytes = 2 << 20

// Pool is a budget that all loops share.
//
// Half-received frames could fill their share and wait for each other for ever. So those who are refused also
// queue for an exemption: one at a time, oldest first, a connection may take what its frame needs beyond the limit.
type Pool struct {
	Limit    int64
	Freed    func()              // called on a refund while someone waits
	Depleted func(depleted bool) // if set, called under mu when the first begins to wait and when the last ends

	used    atomic.Int64
	exempt  atomic.Int64 // kept apart, or one huge frame would stop all the small ones
	waiting atomic.Int32 // written under mu

	mu       sync.Mutex
	exempted *Waiter
	queue    list.List // of *Waiter, for the exemption
}

func (p *Pool) ceiling(t Tier) int64 { return p.Limit - p.Limit/4*int64(t) }

func (p *Pool) TierOf(frameBytes int) Tier {
	if int64(frameBytes) <= min(maxSmallFrameBytes, p.Limit/16) {
		return Small
	}
	return Large
}

// exceedsShare says that a frame is too large for the pool to hold while it arrives, and for its buffer to be recycled.
func (p *Pool) exceedsShare(frameBytes int) bool {
	return frameBytes > maxRecycledBytes && int64(frameBytes) > p.ceiling(Large)
}

func (p *Pool) Fits(size int, t Tier) bool { return p.used.Load()+int64(size) <= p.ceiling(t) }
func (p *Pool) Used() int64                { return p.used.Load() + p.exempt.Load() }
func (p *Pool) Waiting() int               { return int(p.waiting.Load()) }
func (p *Pool) Charge(size int)            { p.used.Add(int64(size)) }

// Scarce says that someone waits, or that bytes which could not be refused have filled the pool.
func (p *Pool) Scarce() bool { return p.Waiting() > 0 || !p.Fits(0, Arrived) }

func (p *Pool) TryCharge(size int, t Tier) bool {
	for used := p.used.Load(); used+int64(size) <= p.ceiling(t); used = p.used.Load() {
		if p.used.CompareAndSwap(used, used+int64(size)) {
			return true
		}
	}
	return false
}

func (p *Pool) Refund(size int) {
	p.used.Add(-int64(size))
	if p.Waiting() > 0 {
		p.Freed()
	}
}

// Window is the most that one read may bring, up to limit. Any read can leave bytes that
// must be kept, so reads shrink as the pool fills, to the smallest at five eighths.
func (p *Pool) Window(limit int) int {
	return int(min(max((p.Limit/8*5-p.used.Load())/16, MinBufferBytes), int64(limit)))
}

// TryBuffer returns a charged buffer, or nil if the tier has no room for it.
func (p *Pool) TryBuffer(size int, t Tier) *Buffer {
	if !p.TryCharge(CapacityFor(size), t) {
		return nil
	}
	b := NewBuffer(size)
	b.pool = p
	return b
}

// ExemptBuffer returns a buffer beyond the limit to take the place of old, if old or w has the exemption. Otherwise it returns nil.
func (p *Pool) ExemptBuffer(size, frameBytes int, old *Buffer, w *Waiter) *Buffer {
	switch {
	case old.exemption != nil:
		w, old.exemption, old.pool = old.exemption, nil, nil
		p.exempt.Add(-int64(len(old.Bytes)))
	case w == nil || w.state != granted:
		return nil
	}
	if p.exceedsShare(frameBytes) {
		size = frameBytes // growing in steps would hold it one and a half times
	}
	b := NewBuffer(size)
	b.pool, b.exemption, w.state = p, w, done
	p.exempt.Add(int64(len(b.Bytes)))
	return b
}
