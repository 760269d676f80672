package network

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		const listener, data = `listener="PLAINTEXT"`, `plane="data"`
		server := b.start(t, withControlPlane+"memory.limit=256MiB")
		c, sent := dial(t, server.Address()), 0
		for _, version := range []int16{1, 4, 4} {
			request := &kmsg.MetadataRequest{Version: version}
			sent += len(new(client).frame(request))
			ask[*kmsg.MetadataResponse](t, c, request)
		}
		waitForMetric(t, server, 1, "headgate_requests_total", listener, `api="Metadata"`, `version="1"`)
		waitForMetric(t, server, 2, "headgate_requests_total", listener, `api="Metadata"`, `version="4"`)
		phases := []string{"queue", "handler", "send"}
		if b.cluster != nil {
			phases = []string{"upstream"}
		}
		for _, phase := range phases {
			waitForMetric(t, server, 3, "headgate_request_duration_seconds_count", `api="Metadata"`, `phase="`+phase+`"`)
		}
		waitForMetric(t, server, float64(sent), "headgate_received_bytes_total", listener)
		waitForMetric(t, server, 1, "headgate_connections", listener)
		waitForMetric(t, server, 64<<20, "headgate_memory_pool_available_bytes", data, `pool="requests"`)
		waitForMetric(t, server, (256-32)<<20, "headgate_go_gc_gomemlimit_bytes")

		for _, plane := range []string{data, `plane="control"`} {
			for _, name := range []string{"headgate_loop_idle_seconds_total", "headgate_worker_idle_seconds_total"} {
				before := server.Metric(name, plane)
				harness.Eventually(t, name+" to grow with no request", func() bool { return server.Metric(name, plane) > before })
			}
		}
		harness.Must(t, c.Close())
		waitForMetric(t, server, 0, "headgate_connections", listener)
		waitForMetric(t, server, 1, "headgate_connections_accepted_total", listener)
	})
}

func TestTheDocsListExactlyTheMetricsServed(t *testing.T) {
	t.Parallel()
	served := map[string]bool{}
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (\S+)`).FindAllStringSubmatch(harness.ScrapeEveryMetric(t), -1) {
		served[match[1]] = !strings.HasPrefix(match[1], "headgate_go_") && !strings.HasPrefix(match[1], "headgate_process_")
	}
	page, err := os.ReadFile("../../../../docs/metrics.md")
	harness.Must(t, err)
	for _, match := range regexp.MustCompile("(?m)^\\| `(headgate_\\w+)`").FindAllStringSubmatch(string(page), -1) {
		if !served[match[1]] {
			t.Errorf("%s is in docs/metrics.md but is not served", match[1])
		}
		delete(served, match[1])
	}
	for name, ours := range served {
		if ours {
			t.Errorf("%s is missing from docs/metrics.md", name)
		}
	}
}

func TestRequestsOfAClientThatLeftAreHandledAndCounted(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		const appends = 10
		server := b.start(t, "")
		leaving, reader := dial(t, server.Address()), dial(t, server.Address())
		metadata(t, reader, "topic")
		var frames []byte
		for range appends {
			frames = append(frames, leaving.frame(produceRequest(t, "topic", 0, []byte("unacknowledged")))...)
		}
		harness.Must(t, leaving.write(append(frames, leaving.frame(pingRequest())[:6]...)))
		harness.Must(t, leaving.Close())

		waitForMetric(t, server, appends, "headgate_requests_total", `api="Produce"`)
		harness.Eventually(t, "every record to be in the log", func() bool {
			harness.Must(t, reader.send(fetchRequest("topic", 0)))
			partition, err := reader.fetched()
			harness.Must(t, err)
			return partition.HighWatermark == appends
		})
	})
}
