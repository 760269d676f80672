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

	spent  atomic.Bool // a Wake has nothing more to do
	wakeUp task        // posted by the Wake that set spent

	// The loop's own.
	request *Request // while it waits
	woken   bool
	timer   wheel.Timer[expirer]

	resumption resumption // the loop's, and the worker's while resume runs
}

// wakeUp is a Waker as the job that tells its loop of a Wake.
type wakeUp Waker

// resumption is the job that calls a Waker's resume.
type resumption struct {
	task
	request *Request
	resume  func(*Request, WakeReason)
	reason  WakeReason
	ended   bool
}

// Wait parks the request without holding a worker. Call it during Handle or a
// resume, and return. Then resume is called once, on a worker, when the Waker
// is woken, the timeout passes (unless it is zero or less), the peer hangs up
// or the listener closes. It should end the request or wait again.
func (r *Request) Wait(timeout time.Duration, resume func(*Request, WakeReason)) *Waker {
	w := &Waker{loop: r.task.loop, timeout: timeout, resumption: resumption{request: r, resume: resume}}
	r.nextWait, r.tainted = w, true
	return w
}

// Wake is for any goroutine and never blocks. It is harmless when early, late or repeated.
func (w *Waker) Wake() {
	if w.spent.Load() || w.spent.Swap(true) {
		return
	}
	w.wakeUp.job = (*wakeUp)(w)
	w.loop.post(&w.wakeUp)
}

func (*wakeUp) work() bool { return false }

func (w *wakeUp) finish() {
	w.woken = true
	if w.request != nil {
		w.request.resume(Woken)
	}
}

func (w *Waker) expire() { w.request.resume(TimedOut) }

// arm begins the wait that the handler asked for, if any, now that its worker is done.
func (r *Request) arm() {
	if !r.keepsFrame {
		r.releaseFrame()
	}
	w := r.nextWait
	r.nextWait, r.keepsFrame = nil, false
	if w == nil || r.ended {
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
	job := &r.waker.resumption
	r.disarm()
	if !r.state.CompareAndSwap(requestParked, requestHandling) {
		return // it was ended meanwhile, and is on its way here
	}
	r.pipeline.conn.Pin()
	job.reason, job.task = reason, task{job: job, loop: r.pipeline.conn.loop}
	job.loop.submit(&job.task)
}

func (job *resumption) work() bool {
	job.request.callHandler(func(r *Request) { job.resume(r, job.reason) })
	job.ended = job.request.park()
	return false
}

func (job *resumption) finish() {
	r := job.request
	if job.ended {
		r.pipeline.conn.unpinAndCall(r.finish)
	} else {
		r.pipeline.conn.unpinAndCall(r.arm)
	}
}

func (p *pipeline) interrupt(reason WakeReason) {
	if p.interruptions&reason == 0 {
		p.interruptions |= reason
		for r := p.unqueued; r != nil; r = r.next {
			r.heedInterruptions()
		}
	}
}
