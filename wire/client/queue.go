package client

// keptQueueSlots is the most that an empty queue holds on to. A steady exchange never allocates, and a burst leaves
// nothing behind.
const keptQueueSlots = 8

// A queue is a first-in, first-out ring that grows as needed. Its owner bounds it.
type queue[T any] struct {
	slots       []T // a power of two of them, or none
	first, size int
}

// at returns the element at index i from the oldest. The pointer is valid until the queue next changes.
func (q *queue[T]) at(i int) *T { return &q.slots[(q.first+i)&(len(q.slots)-1)] }

func (q *queue[T]) push(element T) {
	if q.size == len(q.slots) {
		grown := make([]T, max(2*q.size, 2))
		for i := range q.size {
			grown[i] = *q.at(i)
		}
		q.slots, q.first = grown, 0
	}
	*q.at(q.size) = element
	q.size++
}

func (q *queue[T]) pop() T {
	var zero T
	element := *q.at(0)
	*q.at(0) = zero
	q.first++
	q.size--
	if q.size == 0 && len(q.slots) > keptQueueSlots {
		*q = queue[T]{}
	} else if q.size == 0 {
		q.first = 0 // That slot is the likeliest to be in the CPU's cache.
	}
	return element
}
