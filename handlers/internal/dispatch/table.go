package dispatch

import (
	"fmt"
	"sync"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// MaxControlFrameBytes limits every request but Produce. Decoding one can
	// take hundreds of times its size, so the limit is far below
	// socket.request.max.bytes. It still holds a Fetch of 60,000 partitions.
	// A larger frame closes its connection before it is gathered.
	MaxControlFrameBytes = 2 << 20

	// Of the bodies above this part of the listener's limit, a table decodes and
	// handles at most maxLargeBodies at once. The workers that hold others wait.
	largeBodyDivisor = 32
	maxLargeBodies   = 2
)

// MaxDecodedBytes returns the limit on a request that kmsg decodes.
func MaxDecodedBytes(listener *handlers.Listener) int {
	if listener.MaxDecodedBytes <= 0 {
		return MaxControlFrameBytes
	}
	return min(listener.MaxDecodedBytes, MaxControlFrameBytes)
}

// Table maps APIs to their handlers. Register them all before the first call to
// [Table.Sessions].
type Table struct {
	handlers    [wire.MaxAPIKey + 1]func(*Call)
	decoding    decodingBudget
	largeBodies chan struct{}   // a semaphore
	offers      func() [][]byte // encodeOffers, run once
}

// NewTable returns a table that answers ApiVersions and the SASL APIs.
func NewTable() *Table {
	table := &Table{decoding: newDecodingBudget(), largeBodies: make(chan struct{}, maxLargeBodies)}
	table.offers = sync.OnceValue(table.encodeOffers)
	table.Raw(wire.APIVersions, table.answerAPIVersions)
	table.Raw(wire.SASLHandshake, answerStraySASL)
	table.Raw(wire.SASLAuthenticate, answerStraySASL)
	return table
}

// Raw registers a handler that reads the body itself, and ends the request now
// or later. The API is served in the versions of [Served]. Raw
// panics if there are none, or if the API has a handler already.
func (t *Table) Raw(key wire.APIKey, handle func(*Call)) {
	if _, ok := Served(key); !ok {
		panic(fmt.Sprintf("dispatch: no version of %v is served", key))
	}
	if t.handlers[key] != nil {
		panic(fmt.Sprintf("dispatch: %v is registered twice", key))
	}
	t.handlers[key] = t.decoding.meter(key, handle)
}

// Sessions returns the NewSession function of a reactor listener that this
// table answers.
func (t *Table) Sessions(listener *handlers.Listener) func(*reactor.Peer) reactor.Session {
	return func(peer *reactor.Peer) reactor.Session {
		login := NewLogin(listener)
		if login == nil {
			peer.MarkLoggedIn()
		}
		return &session{table: t, listener: listener, peer: peer, login: login}
	}
}

// admitBody waits until body may be decoded. Pass its result to releaseBody.
func (t *Table) admitBody(listener *handlers.Listener, body []byte) (large bool) {
	if large = len(body) > MaxDecodedBytes(listener)/largeBodyDivisor; large {
		t.largeBodies <- struct{}{}
	}
	return large
}

func (t *Table) releaseBody(large bool) {
	if large {
		<-t.largeBodies
	}
}
