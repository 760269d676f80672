package limits

import (
	"bytes"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// The kernel's buffers hide from a client when it is not read. So the reactor's
// tests try these, and the value is compared with what the server reports.
var queueTrials = map[string]func(*trial){
	"Unanswered requests of a connection": func(x *trial) {
		x.triedIn("reactor/requests_test.go", "TestRequestsInFlightAreLimited")
	},
	"The same, through the proxy": func(x *trial) {
		var arrived atomic.Int64
		x.serveProxy(func(header wire.RequestHeader, _ []byte) (kmsg.Response, bool) {
			if header.Key == wire.Heartbeat {
				arrived.Add(1)
			}
			return nil, header.Key == wire.Heartbeat
		})
		c := x.dial()
		c.write(bytes.Repeat(frameOf(&kmsg.HeartbeatRequest{}), x.limit+1))
		harness.Eventually(x, "the requests to arrive", func() bool { return int(arrived.Load()) >= x.limit })
		if x.expectSilence(c); int(arrived.Load()) != x.limit {
			x.Errorf("%d requests were relayed", arrived.Load())
		}
	},
	"Unsent output of a connection": func(x *trial) {
		x.triedIn("reactor/backpressure_test.go", "TestClientThatNeverReadsIsNoLongerRead")
	},
	"Input from a connection in one turn": func(x *trial) {
		x.triedIn("reactor/backpressure_test.go", "TestOneConnectionGetsItsBudgetEachTurnAndNoMore")
	},
	"Runs of requests in the ring": func(x *trial) {
		x.serve()
		x.waitForMetric(x.limit, "headgate_request_queue_capacity")
		x.triedIn("reactor/backpressure_test.go", "TestFullRingStopsReadingAndLosesNothing")
	},
	"Memory for requests": func(x *trial) {
		x.serve()
		x.waitForMetric(x.limit, "headgate_memory_pool_available_bytes", `pool="requests"`)
		x.triedIn("reactor/backpressure_test.go", "TestFramesOfTenTimesThePoolAllFinish")
	},
	"Memory for responses": func(x *trial) {
		x.serve()
		x.waitForMetric(x.limit, "headgate_memory_pool_available_bytes", `pool="responses"`)
		x.triedIn("reactor/stalled_readers_test.go", "TestRepliesGatheredForStalledReadersStayWithinThePool")
	},
}
