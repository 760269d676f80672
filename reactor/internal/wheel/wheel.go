// Package wheel is a hierarchical timing wheel for one goroutine. Scheduling,
// cancelling and finding the next expiry cost O(1) and allocate nothing.
//
// Time is counted in ticks, written in base 64. A timer stands on the level of
// the highest digit in which its tick differs from the current one, in the slot
// for that digit. When time reaches a slot above level 0, its timers move down.
package wheel

import (
	"math/bits"
	"time"
)

const (
	tick      = time.Millisecond
	digitBits = 6
	slotCount = 1 << digitBits
	levels    = 8 // 48 bits of ticks cover every time.Duration
)

// Timer is meant to be embedded in its owner. The zero value is not scheduled.
type Timer[T any] struct {
	Owner T

	next *Timer[T]
	link **Timer[T] // the pointer to this timer; nil when not scheduled
	due  uint64
}

// Scheduled reports whether the timer is on a wheel.
func (t *Timer[T]) Scheduled() bool { return t.link != nil }

// Due is the time for which the timer was last scheduled, rounded up to a tick.
func (t *Timer[T]) Due() time.Duration { return time.Duration(t.due) * tick }

// Wheel takes times as durations since any fixed instant. The zero value is ready.
type Wheel[T any] struct {
	current  uint64
	occupied [levels]uint64 // a bit per slot
	slots    [levels][slotCount]*Timer[T]
}

// Schedule sets t to expire no earlier than at, and on a later tick than the
// current one, so that a timer which sets itself again cannot prolong a turn.
func (w *Wheel[T]) Schedule(t *Timer[T], at time.Duration) {
	w.Cancel(t)
	t.due = max((uint64(max(at, 0))+uint64(tick)-1)/uint64(tick), w.current+1)
	w.insert(t)
}

func (w *Wheel[T]) place(due uint64) (level, slot int) {
	level = (bits.Len64(due^w.current|1) - 1) / digitBits
	return level, int(due >> (level * digitBits) % slotCount)
}

func (w *Wheel[T]) insert(t *Timer[T]) {
	level, slot := w.place(t.due)
	head := &w.slots[level][slot]
	t.next, t.link = *head, head
	if t.next != nil {
		t.next.link = &t.next
	}
	*head = t
	w.occupied[level] |= 1 << slot
}

// Cancel takes t off the wheel, if it is on it.
func (w *Wheel[T]) Cancel(t *Timer[T]) {
	if t.link == nil {
		return
	}
	*t.link = t.next
	if t.next != nil {
		t.next.link = t.link
	}
	t.next, t.link = nil, nil
	if level, slot := w.place(t.due); w.slots[level][slot] == nil {
		w.occupied[level] &^= 1 << slot
	}
}

// nearest finds the occupied slot that time reaches first, and when.
func (w *Wheel[T]) nearest() (level, slot int, at uint64, ok bool) {
	for level, occupied := range &w.occupied {
		if occupied != 0 {
			shift := level * digitBits
			slot = bits.TrailingZeros64(occupied)
			return level, slot, w.current&^(slotCount<<shift-1) | uint64(slot)<<shift, true
		}
	}
	return 0, 0, 0, false
}

// Next is the time by which Expire must be called again, if any timer is scheduled.
func (w *Wheel[T]) Next() (time.Duration, bool) {
	_, _, at, ok := w.nearest()
	return time.Duration(at) * tick, ok
}

// Expire removes and returns one timer that is due at now, or nil. Between
// calls the caller may schedule and cancel freely.
func (w *Wheel[T]) Expire(now time.Duration) *Timer[T] {
	target := uint64(now / tick)
	for {
		level, slot, at, ok := w.nearest()
		if !ok || at > target {
			w.current = max(w.current, target)
			return nil
		}
		w.current = at
		t := w.slots[level][slot]
		if level == 0 {
			w.Cancel(t)
			return t
		}
		w.slots[level][slot] = nil
		w.occupied[level] &^= 1 << slot
		for t != nil {
			next := t.next
			w.insert(t)
			t = next
		}
	}
}
