// Package workers drains a ring with long-lived goroutines of an ants pool.
//
// A producer pushes a batch and calls Wake once. At most one worker is on its
// way to the ring at a time, and one that takes a job and sees more behind it
// wakes the next. So a batch of quick jobs costs one or two wake-ups, while a
// job that blocks holds up no other as long as a worker is idle.
package workers

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/ants/v2"

	"github.com/headgate-kafka/headgate/reactor/internal/ring"
)

// Pool is safe for use by any goroutine.
type Pool[T any] struct {
	jobs     *ring.Ring[T]
	run      func(T)
	roomMade func()
	runners  *ants.Pool
	started  time.Time

	refused   atomic.Bool  // a Push failed since roomMade was last called
	searching atomic.Bool  // a worker has been woken and has not yet looked
	surplus   atomic.Int32 // workers that should exit; written under mu
	alive     sync.WaitGroup

	mu       sync.Mutex
	size     int
	idle     []chan struct{} // a stack, so that the warmest worker is used again
	idleBase time.Duration   // total idle time, less the present time for each idle worker
}

// New starts size workers that pass each job to run. After a failed Push, a
// worker calls roomMade when it has taken a job.
func New[T any](size, capacity int, run func(T), roomMade func()) (*Pool[T], error) {
	runners, err := ants.NewPool(size, ants.WithDisablePurge(true),
		// Jobs contain their own panics. One that gets here is a broken invariant.
		ants.WithPanicHandler(func(cause any) { panic(cause) }))
	if err != nil {
		return nil, fmt.Errorf("creating the worker pool: %w", err)
	}
	p := &Pool[T]{jobs: ring.New[T](capacity), run: run, roomMade: roomMade, runners: runners, started: time.Now()}
	return p, p.Resize(size)
}

// Push queues a job without waking anyone, or reports that the ring is full.
func (p *Pool[T]) Push(job T) bool {
	if p.jobs.Push(job) {
		return true
	}
	// Ask first and then try again, or the last Pop could fall in between.
	p.refused.Store(true)
	return p.jobs.Push(job)
}

// HasQueued reports whether a job waits. That is stale at once.
func (p *Pool[T]) HasQueued() bool { return p.jobs.Ready() }

// Wake makes sure that a worker will look at the ring.
func (p *Pool[T]) Wake() {
	if p.searching.Load() || !p.searching.CompareAndSwap(false, true) {
		return
	}
	p.mu.Lock()
	if len(p.idle) == 0 {
		// Cleared under the lock: a worker that parks after this can wake itself.
		p.searching.Store(false)
	} else {
		p.unpark()
	}
	p.mu.Unlock()
}

// unpark needs mu and an idle worker. The send cannot block: a worker is on the stack once.
func (p *Pool[T]) unpark() {
	last := len(p.idle) - 1
	p.idleBase += time.Since(p.started)
	p.idle[last] <- struct{}{}
	p.idle = p.idle[:last]
}

func (p *Pool[T]) drain() {
	defer p.alive.Done()
	signal := make(chan struct{}, 1)
	for woken := false; ; {
		job, found := p.jobs.Pop()
		if woken {
			p.searching.Store(false)
		}
		if found {
			if p.jobs.Ready() {
				p.Wake()
			}
			// Test before swapping, to keep the cache line shared.
			if p.refused.Load() && p.refused.Swap(false) {
				p.roomMade()
			}
			p.run(job)
		}
		if woken = false; found && p.surplus.Load() == 0 {
			continue
		}
		stay := p.park(signal)
		// A Wake since the Pop may have found nobody idle, or left it to us.
		if p.jobs.Ready() {
			p.Wake()
		}
		if !stay {
			return
		}
		<-signal
		woken = true
	}
}

// park puts the caller on the idle stack, unless it should exit instead.
func (p *Pool[T]) park(signal chan struct{}) (stay bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.surplus.Load() > 0 {
		p.surplus.Add(-1)
		return false
	}
	p.idleBase -= time.Since(p.started)
	p.idle = append(p.idle, signal)
	return true
}

// Resize sets the number of workers. A surplus one exits after its present job.
// Calls must not overlap.
func (p *Pool[T]) Resize(size int) error {
	p.mu.Lock()
	missing := size - p.size - int(p.surplus.Load())
	p.size = size
	p.surplus.Store(int32(max(-missing, 0)))
	for range min(-missing, len(p.idle)) {
		p.unpark()
	}
	p.mu.Unlock()

	p.runners.Tune(size)
	for range missing {
		p.alive.Add(1)
		if err := p.runners.Submit(p.drain); err != nil {
			p.alive.Done()
			return fmt.Errorf("starting a worker: %w", err)
		}
	}
	return nil
}

// Close stops the workers and waits for them while ctx lasts. Queued jobs may never run.
func (p *Pool[T]) Close(ctx context.Context) error {
	if err := p.Resize(0); err != nil {
		return err
	}
	p.runners.Release()
	done := make(chan struct{})
	go func() {
		p.alive.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("a handler may still be running: %w", ctx.Err())
	}
}

// Stats returns the number of workers, the jobs queued, and the sum of all workers' idle time.
func (p *Pool[T]) Stats() (size, queued int, idle time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.size, p.jobs.Len(), p.idleBase + time.Duration(len(p.idle))*time.Since(p.started)
}
