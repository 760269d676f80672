package relay

import (
	"sync"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/wire"
)

// asker says who gets a response.
type asker uint8

const (
	theClient asker = iota
	theGate
)

// exchange is a request that expects a response, from the request's arrival until the
// response has been written to the client.
type exchange struct {
	downstream *downstream // nil for a request with acks=0, which only has its record here
	next       *exchange   // the client's next request

	key           wire.APIKey
	version       int16
	correlationID int32
	review        gate.Review // nil for nearly all
	receipt       gate.Receipt
	asker         asker

	timeline
	record metrics.Request // begun only for a client's request

	// reply is the response with its length, once the exchange is complete and waits for
	// its turn. One that is relayed straight from a broker's connection never has it.
	reply []byte
	rest  []byte // follows reply, and may be shared with other clients
}

// stamp shows the gate the start of the response, if it wants that. If it returns false, more bytes are needed.
func (e *exchange) stamp(start []byte, size int) (done bool) {
	done = !e.receipt.Wanted() || e.receipt.Stamp(e.key, e.version, start, size)
	if done {
		e.receipt = gate.Receipt{}
	}
	return done
}

// Exchanges are pooled, so that relaying allocates nothing and an idle client holds none.
var spareExchanges = sync.Pool{New: func() any { return new(exchange) }}

func newExchange(header wire.RequestHeader) *exchange {
	e := spareExchanges.Get().(*exchange)
	e.key, e.version, e.correlationID = header.Key, header.Version, header.CorrelationID
	return e
}

// recycle is for an exchange whose record has ended, and to which nobody holds on.
func (e *exchange) recycle() {
	*e = exchange{}
	spareExchanges.Put(e)
}

func (e *exchange) endUnanswered(now time.Duration) {
	e.record.Unanswered(e.total(now))
	e.recycle()
}

// exchanges is a client's queue of them. Config.MaxInFlight bounds it.
type exchanges struct {
	oldest, newest *exchange
	length         int
}

func (q *exchanges) push(e *exchange) {
	if q.newest == nil {
		q.oldest = e
	} else {
		q.newest.next = e
	}
	q.newest = e
	q.length++
}

func (q *exchanges) pop() *exchange {
	e := q.oldest
	q.oldest, e.next = e.next, nil
	if q.oldest == nil {
		q.newest = nil
	}
	q.length--
	return e
}

func (q *exchanges) anyMetered() bool {
	for e := q.oldest; e != nil; e = e.next {
		if e.receipt.Metered() {
			return true
		}
	}
	return false
}
