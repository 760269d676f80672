//go:build !race

// The race detector makes sync.Pool drop items at random, so allocations are counted without it.

package proxy

import (
	"testing"

	"github.com/headgate-kafka/headgate/wire"
)

func TestRelayingAllocatesNothing(t *testing.T) {
	_, address := startPair(t)
	conn := dial(t, address)
	for key, request := range map[wire.APIKey][]byte{wire.Produce: produceRequest, wire.Fetch: fetchRequest} {
		response := make([]byte, len(canned[key]))
		if allocations := testing.AllocsPerRun(500, func() { exchange(t, conn, request, response) }); allocations != 0 {
			t.Errorf("%v: %v allocations for each request", key, allocations)
		}
	}
}
