package workers

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func start(t *testing.T, size, capacity int, roomMade func()) *Pool[func()] {
	p, err := New(size, capacity, func(job func()) { job() }, roomMade)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return p
}

func await(t *testing.T, done <-chan struct{}, what string) bool {
	select {
	case <-done:
		return true
	case <-time.After(time.Minute):
		t.Errorf("gave up waiting for %s", what)
		return false
	}
}

// Each producer waits for its job and for room, and nothing else would wake anyone: one lost wake-up hangs the test.
func TestNoWakeUpIsLostInEitherDirectionWhileResizing(t *testing.T) {
	const producers, each = 6, 5000
	var room [producers]chan struct{}
	for i := range room {
		room[i] = make(chan struct{}, 1)
	}
	p := start(t, 4, 2, func() {
		for _, signal := range room {
			select {
			case signal <- struct{}{}:
			default:
			}
		}
	})
	var ran atomic.Int32
	var all sync.WaitGroup
	for producer := range producers {
		all.Go(func() {
			done := make(chan struct{}, 1)
			for i := range each {
				for !p.Push(func() { ran.Add(1); done <- struct{}{} }) {
					if !await(t, room[producer], "room") {
						return
					}
				}
				if p.Wake(); !await(t, done, "a worker") {
					return
				}
				if producer == 0 && i%50 == 0 {
					if err := p.Resize(1 + i/50%7); err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
	all.Wait()
	if ran.Load() != producers*each {
		t.Fatalf("%d jobs ran", ran.Load())
	}
}

func TestOneWakePutsEveryWorkerOnABlockingBatch(t *testing.T) {
	p := start(t, 2, 16, func() {})
	for _, size := range []int{8, 3} {
		if err := p.Resize(size); err != nil {
			t.Fatal(err)
		}
		var inside atomic.Int32
		together := make(chan struct{})
		for range size {
			p.Push(func() {
				if inside.Add(1) == int32(size) {
					close(together)
				}
				await(t, together, "the other workers")
			})
		}
		p.Wake()
		await(t, together, "all workers at once")
	}
}
