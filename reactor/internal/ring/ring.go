// Package ring is a bounded queue for many producers and many consumers that
// takes no lock.
//
// Each cell carries a stamp that says whose turn it is: twice the position
// when a producer may fill it, and one more when a consumer may empty it.
// Doubling keeps the two apart at any capacity, one included. A caller claims
// a position with one compare-and-swap and publishes by storing the stamp.
//
// Nobody waits for a caller that has claimed but not yet published: the ring
// looks empty (or full) until it has. Whoever sleeps on that answer must be
// woken by every Push (or Pop) that returns afterwards.
package ring

import (
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

type cell[T any] struct {
	stamp atomic.Uint64
	value T // belongs to whoever claimed the position, until it stores the stamp
}

// Ring is safe for use by any number of goroutines.
type Ring[T any] struct {
	cells []cell[T]
	_     cpu.CacheLinePad
	tail  atomic.Uint64 // next position to fill
	_     cpu.CacheLinePad
	head  atomic.Uint64 // next position to empty
	_     cpu.CacheLinePad
}

// New returns a ring that holds exactly capacity values.
func New[T any](capacity int) *Ring[T] {
	r := &Ring[T]{cells: make([]cell[T], capacity)}
	for i := range r.cells {
		r.cells[i].stamp.Store(2 * uint64(i))
	}
	return r
}

func (r *Ring[T]) at(position uint64) *cell[T] {
	return &r.cells[position%uint64(len(r.cells))]
}

// Push adds value, or reports that the ring is full.
func (r *Ring[T]) Push(value T) bool {
	for {
		position := r.tail.Load()
		c := r.at(position)
		switch stamp := c.stamp.Load(); {
		case stamp < 2*position:
			return false
		case stamp == 2*position && r.tail.CompareAndSwap(position, position+1):
			c.value = value
			c.stamp.Store(2*position + 1)
			return true
		}
	}
}

// Pop removes the oldest value, or reports that there is none.
func (r *Ring[T]) Pop() (T, bool) {
	var zero T
	for {
		position := r.head.Load()
		c := r.at(position)
		switch stamp := c.stamp.Load(); {
		case stamp < 2*position+1:
			return zero, false
		case stamp == 2*position+1 && r.head.CompareAndSwap(position, position+1):
			value := c.value
			c.value = zero
			c.stamp.Store(2 * (position + uint64(len(r.cells))))
			return value, true
		}
	}
}

// Ready reports whether a Pop is worth trying. It may say so wrongly when
// another consumer is taking a value, but never misses one that Pop would find.
func (r *Ring[T]) Ready() bool {
	position := r.head.Load()
	return r.at(position).stamp.Load() > 2*position
}

// Len is the number of values held, for metrics: it is stale at once.
func (r *Ring[T]) Len() int {
	head := r.head.Load()
	return min(int(r.tail.Load()-head), len(r.cells))
}
