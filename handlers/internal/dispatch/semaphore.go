package dispatch

import (
	"container/list"
	"sync"

	"github.com/headgate-kafka/headgate/reactor"
)

// Semaphore shares something scarce, such as memory, among requests. They get it
// in the order in which they ask, and hold no worker while they wait.
type Semaphore struct {
	mu      sync.Mutex
	free    int
	waiters list.List // of *waiter, oldest first
}

// waiter is a parked request. Its fields are guarded by the semaphore's mutex.
type waiter struct {
	weight  int
	granted bool
	waker   *reactor.Waker
}

// NewSemaphore returns a semaphore that admits weights up to capacity in all.
// No single weight may exceed that.
func NewSemaphore(capacity int) *Semaphore { return &Semaphore{free: capacity} }

// TryAcquire takes weight, unless there is no room for it or others are waiting.
func (s *Semaphore) TryAcquire(weight int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiters.Len() > 0 || weight > s.free {
		return false
	}
	s.free -= weight
	return true
}

// Release gives back what TryAcquire took.
func (s *Semaphore) Release(weight int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free += weight
	s.grant()
}

// grant wakes the oldest waiters for which there is room. Hold s.mu.
func (s *Semaphore) grant() {
	for oldest := s.waiters.Front(); oldest != nil; oldest = s.waiters.Front() {
		w := oldest.Value.(*waiter)
		if w.weight > s.free {
			return
		}
		s.waiters.Remove(oldest)
		s.free -= w.weight
		w.granted = true
		w.waker.Wake()
	}
}

// Acquire calls run with weight taken from s, and gives that back when run returns.
// If the request must wait, it is parked with its frame, and run is called later, on
// a worker, with a Call that equals this one. So do nothing after calling Acquire.
//
// The wait outlasts a hang-up and a drain: a Produce with acks=0 must still be stored.
func (c *Call) Acquire(s *Semaphore, weight int, run func(*Call)) {
	if s.TryAcquire(weight) {
		defer s.Release(weight)
		run(c)
		return
	}
	call, w := *c, &waiter{weight: weight}
	var resume func(*reactor.Request, reactor.WakeReason)
	park := func() { // under s.mu
		call.KeepFrame()
		w.waker = call.Wait(0, resume)
	}
	resume = func(*reactor.Request, reactor.WakeReason) {
		s.mu.Lock()
		if !w.granted {
			park()
			s.mu.Unlock()
			return
		}
		s.mu.Unlock()
		defer s.Release(weight)
		run(&call)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	park()
	s.waiters.PushBack(w)
	s.grant() // Room may have come free since TryAcquire.
}
