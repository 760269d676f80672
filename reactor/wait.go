package reactor

import (
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/wheel"
)

// WakeReason says why a waiting request was resumed.
type WakeReason uint8

const (
	// Woken answers Waker.Wake.
	Woken WakeReason = 1 << iota
	// TimedOut means that the timeout has passed.
	TimedOut
	// PeerClosed means that the peer sends no more. It may still read a reply. A request is told once.
	PeerClosed
	// Stopping means that the listener is closing and waits for the reply. A request is told once.
	Stopping
)

// Waker ends one wait early.
type Waker struct {
	// Set by Wait.
	loop    *Loop
	timeout time.Duration
	resume  func(*Request, WakeReason)

	spent atomic.Bool // a Wake has nothing more to do

	// The loop's own.
	request *Request // while it waits
	woken   bool
	timer   wheel.Timer[expirer]
}

// Wait parks the request without holding a worker. Call it during Handle or a
// resume, and return. Then resume is called once, on a worker, when the Waker
// is woken, the timeout passes (unless it is zero or less), the peer hangs up
// or the listener closes. It should end the request or wait again.
func (r *Request) Wait(timeout time.Duration, resume func(*Request, WakeReason)) *Waker {
	w := &Waker{loop: r.task.loop, timeout: timeout, resume: resume}
	r.nextWait, r.tainted = w, true
	return w
}

// Wake is for any goroutine and never blocks. It is harmless when early, late or repeated.
func (w *Waker) Wake() {
	if w.spent.Load() || w.spent.Swap(true) {
		return
	}
	w.loop.Post(func() {
		if w.woken = true; w.request != nil {
			w.request.resume(Woken)
		}
	})
}

func (w *Waker) expire() { w.request.resume(TimedOut) }

// arm begins the wait that the handler asked for, if any, now that its worker is done.
func (r *Request) arm() {
	w := r.nextWait
	if r.nextWait = nil; w == nil || r.ended {
		return
	}
	r.waker, w.request = w, r
	if w.timeout > 0 {
		w.timer.Owner = w
		w.loop.timers.Schedule(&w.timer, after(clock(), w.timeout))
	}
	if w.woken {
		r.resume(Woken)
	} else {
		r.heedInterruptions()
	}
}

func (r *Request) disarm() {
	w := r.waker
	w.spent.Store(true)
	w.loop.timers.Cancel(&w.timer)
	r.waker, w.request = nil, nil
}

func (r *Request) heedInterruptions() {
	for _, reason := range [...]WakeReason{Stopping, PeerClosed} {
		if r.waker != nil && r.pipeline.interruptions&^r.told&reason != 0 {
			r.told |= reason
			r.resume(reason)
		}
	}
}

func (r *Request) resume(reason WakeReason) {
	resume := r.waker.resume
	r.disarm()
	if !r.state.CompareAndSwap(requestParked, requestHandling) {
		return // it was ended meanwhile, and is on its way here
	}
	var ended bool
	r.pipeline.conn.Offload(func() {
		ended = r.runHandler(func(r *Request) { resume(r, reason) })
	}, func() {
		if ended {
			r.finish()
		} else {
			r.arm()
		}
	})
}

func (p *pipeline) interrupt(reason WakeReason) {
	if p.interruptions&reason == 0 {
		p.interruptions |= reason
		for r := p.unqueued; r != nil; r = r.next {
			r.heedInterruptions()
		}
	}
}
