package network

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestIdleConnectionsLeaveDescriptorsForEverythingElse(t *testing.T) {
	t.Parallel()
	const limit = 256
	onBothBackends(t, func(t *testing.T, b backend) {
		config := fmt.Sprintf("listeners=PLAINTEXT://%s,CONTROL://127.0.0.1:0\n", harness.Loopback(harness.FreePorts(t, 32))) +
			"listener.security.protocol.map=CONTROL:PLAINTEXT\ncontrol.plane.listener.name=CONTROL\n"
		server := harness.Start(t, harness.Options{Config: config, Arguments: b.arguments, DescriptorLimit: limit})
		server.WaitUntilReady()
		early := dial(t, server.Address()) // In the proxy, it has no upstream connection yet.
		waitForMetric(t, server, 1, "headgate_connections")

		var idle []*client
		for range limit {
			idle = append(idle, dial(t, server.Address()))
		}
		harness.Eventually(t, "clients to wait", func() bool {
			return strings.Contains(server.Log(), "raise the limit on open files") || strings.Contains(server.Log(), "too many open files")
		})
		for i := range 40 {
			topic := fmt.Sprint("topic-", i)
			metadata(t, early, topic)
			harness.Must(t, early.send(produceRequest(t, topic, -1, []byte("value"))))
			_, err := early.acknowledged()
			harness.Must(t, err)
		}
		harness.Must(t, dial(t, server.Listeners["CONTROL"]).ping())
		harness.Must(t, server.Reload(config+"num.io.threads=4"))
		if status, body := server.Get("/readyz"); status != http.StatusOK {
			t.Errorf("/readyz: %d %s", status, body)
		}

		// Nor can the operators' ports take what the clients need.
		for range limit {
			dial(t, server.Listeners["CONTROL"])
			harness.Dial(t, server.HTTP)
		}
		for _, c := range idle[:limit-1] {
			harness.Must(t, c.Close())
		}
		harness.Must(t, idle[limit-1].ping())
		if lines := server.LogLines("too many open files"); len(lines) > 0 {
			t.Error(lines[0])
		}
	})
}
