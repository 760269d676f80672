package ring

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestHoldsExactlyItsCapacityInOrderOnEveryLap(t *testing.T) {
	for _, capacity := range []int{1, 2, 20} {
		r := New[int](capacity)
		for lap := range 5 {
			for i := range capacity {
				if !r.Push(lap*100 + i) {
					t.Fatalf("capacity %d: full after %d", capacity, i)
				}
			}
			if r.Push(0) || r.Len() != capacity || !r.Ready() {
				t.Fatalf("capacity %d: not full, with length %d", capacity, r.Len())
			}
			for i := range capacity {
				if got, ok := r.Pop(); !ok || got != lap*100+i {
					t.Fatalf("capacity %d: got %d, %v", capacity, got, ok)
				}
			}
			if _, ok := r.Pop(); ok || r.Ready() {
				t.Fatalf("capacity %d: not empty", capacity)
			}
		}
	}
}

func TestManyProducersAndConsumersLoseAndDoubleNothing(t *testing.T) {
	const producers, consumers, each = 8, 8, 10000
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8)) // so that threads are preempted between any two instructions
	for _, capacity := range []int{1, 3, 64} {
		t.Run(fmt.Sprint(capacity), func(t *testing.T) {
			r := New[int](capacity)
			seen := make([]atomic.Int32, producers*each)
			var taken atomic.Int32
			var all sync.WaitGroup
			for producer := range producers {
				all.Go(func() {
					for i := range each {
						for !r.Push(producer*each + i) {
							runtime.Gosched()
						}
					}
				})
			}
			for range consumers {
				all.Go(func() {
					var last [producers]int
					for taken.Load() < producers*each {
						value, ok := r.Pop()
						if !ok {
							runtime.Gosched()
							continue
						}
						if value < last[value/each] {
							t.Errorf("%d came after %d", value, last[value/each])
						}
						last[value/each] = value
						seen[value].Add(1)
						taken.Add(1)
					}
				})
			}
			all.Wait()
			for value := range seen {
				if count := seen[value].Load(); count != 1 {
					t.Fatalf("%d was taken %d times", value, count)
				}
			}
		})
	}
}
