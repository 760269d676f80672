//go:build linux

package load

import (
	"strings"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
)

func TestEveryVisitIsANewConnectionAndIsChecked(t *testing.T) {
	// The server hangs up on a connection's second request.
	config := Config{Address: serve(t, func([]byte) []byte { return nil }), Connections: 2, Request: canned.ProduceRequest(1), ResponseBytes: responseBytes}
	sample, err := Visit(t.Context(), config, meter.Config{Duration: time.Second})
	if err != nil || sample.Latency.TotalCount() <= 2 {
		t.Fatalf("error %v, sample %v", err, sample.Values)
	}
	config.ResponseBytes++
	if _, err := Visit(t.Context(), config, meter.Config{Duration: time.Minute}); err == nil || !strings.Contains(err.Error(), "has 20 bytes") {
		t.Errorf("got %v", err)
	}
}
