package dispatch

import (
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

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
	largeBodies chan struct{}   // a semaphore
	offers      func() [][]byte // encodeOffers, run once
}

// NewTable returns a table that answers ApiVersions and the SASL APIs.
func NewTable() *Table {
	table := &Table{largeBodies: make(chan struct{}, maxLargeBodies)}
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
	t.handlers[key] = handle
}

// Handle registers a handler for the API of a kmsg request type. The request's
// strings are copies, but its byte fields borrow from the frame.
//
// The handler returns the response, whose version is set for it. Or it returns
// nil, and ends the request by [Call.Later] or by the reactor's methods.
func Handle[Message any, Request interface {
	*Message
	kmsg.Request
}](table *Table, handle func(*Call, Request) kmsg.Response) {
	table.Raw(wire.APIKey(Request(new(Message)).Key()), func(call *Call) {
		defer table.releaseBody(table.admitBody(call.session.listener, call.Body))
		request := Request(new(Message))
		request.SetVersion(call.Header.Version)
		if err := wire.Decode(request, call.Body); err != nil {
			call.Malformed(err)
			return
		}
		if response := handle(call, request); response != nil {
			call.Later().Reply(response)
		}
	})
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

// admits returns why a request of this size is too large, or nil.
func (t *Table) admits(listener *handlers.Listener, key wire.APIKey, size int) error {
	switch {
	case key != wire.Produce && size > MaxControlFrameBytes:
		return fmt.Errorf("a %v request of %d bytes is over the limit of %d", key, size, MaxControlFrameBytes)
	case key != wire.Produce && key != wire.Fetch && size > MaxDecodedBytes(listener):
		return fmt.Errorf("a %v request of %d bytes is over the limit of %d, which follows memory.limit", key, size, MaxDecodedBytes(listener))
	}
	return nil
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
