package relay

import (
	"time"

	"github.com/headgate-kafka/headgate/wire"
)

// request is the note kept of a request whose reply is owed.
type request struct {
	sent          time.Duration // by clock
	correlationID int32
	key           wire.APIKey
	version       int16
}

// inlineRequests covers the five that a Java producer keeps in flight, so that
// most connections never allocate a queue. It is a power of two.
const inlineRequests = 8

// queue is a ring of requests, oldest first. Config.MaxInFlight bounds it.
type queue struct {
	ring          []request
	first, length int
	inline        [inlineRequests]request
}

func (q *queue) push(r request) {
	if q.length == len(q.ring) {
		q.grow()
	}
	q.ring[(q.first+q.length)&(len(q.ring)-1)] = r
	q.length++
}

func (q *queue) grow() {
	if q.ring == nil {
		q.ring = q.inline[:]
		return
	}
	larger := make([]request, 2*len(q.ring))
	moved := copy(larger, q.ring[q.first:])
	copy(larger[moved:], q.ring[:q.first])
	q.ring, q.first = larger, 0
}

func (q *queue) oldest() request { return q.ring[q.first] }

func (q *queue) pop() {
	q.first = (q.first + 1) & (len(q.ring) - 1)
	q.length--
}
