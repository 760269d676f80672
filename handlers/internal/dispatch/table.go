package dispatch

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/headgate-kafka/headgate/wire"
)

// Table maps APIs to their handlers. Register them all before the first call to
// [Table.Sessions].
type Table struct {
	// TopicName finds a topic by its id, for a listener with a policy. It may be nil.
	TopicName func(id [16]byte) (name string, known bool)
	// Features are reported by ApiVersions.
	Features []Feature

	handlers [wire.MaxAPIKey + 1]func(*Call)
	// metadata answers the gate's questions, which must not wait for the budget.
	metadata func(*Call)
	decoding decodingBudget
	offers   func() [][]byte // encodeOffers, run once
	// spared is nil before SpareMembers. A stored map never changes.
	spared atomic.Pointer[map[string]idOrigin]
}

// NewTable returns a table that answers ApiVersions and the SASL APIs.
func NewTable() *Table {
	table := &Table{decoding: newDecodingBudget()}
	table.offers = sync.OnceValue(table.encodeOffers)
	table.Raw(wire.APIVersions, table.answerAPIVersions)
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
	if key == wire.Metadata {
		t.metadata = handle
	}
	t.handlers[key] = t.decoding.meter(key, handle)
}
