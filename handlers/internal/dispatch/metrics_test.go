package dispatch_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

func scrape(all *handlers.Metrics) string {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(all)
	recorder := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/", nil))
	return recorder.Body.String()
}

// counters returns listener A as the back ends see it.
func counters(all *handlers.Metrics) *metrics.Listener { return (*metrics.Listener)(all.Listener("A")) }

func expectSeries(t *testing.T, all *handlers.Metrics, lines ...string) {
	t.Helper()
	for _, line := range lines {
		testserver.Eventually(t, line, func() bool { return strings.Contains(scrape(all), line+"\n") })
	}
}

func TestRequestsAreCountedByAPIAndVersionAndTimedByPhase(t *testing.T) {
	all := handlers.NewMetrics()
	server := serve(t, newTable(), &handlers.Listener{Metrics: all.Listener("A")})
	for _, version := range []int16{0, 12, 12, 12} { // each on a loop of its own
		testserver.Ask[*kmsg.MetadataResponse](server.Dial(t), &kmsg.MetadataRequest{Version: version})
	}
	expectSeries(t, all,
		`headgate_requests_total{api="Metadata",listener="A",version="0"} 1`,
		`headgate_requests_total{api="Metadata",listener="A",version="12"} 3`)
	for _, phase := range []string{"queue", "handler", "send"} {
		expectSeries(t, all, fmt.Sprintf(`headgate_request_duration_seconds_count{api="Metadata",listener="A",phase=%q} 4`, phase))
	}
	if text := scrape(all); strings.Contains(text, `"Produce"`) || strings.Contains(text, `"upstream"`) {
		t.Errorf("series for what never happened:\n%s", text)
	}
}

func TestDurationsFallIntoCumulativeBuckets(t *testing.T) {
	all := handlers.NewMetrics()
	for shard, duration := range []time.Duration{time.Millisecond, 2 * time.Millisecond, time.Minute} {
		counters(all).Observe(reactor.Timing{Loop: shard, Kind: metrics.Kind(wire.Fetch, 17), Handler: duration})
	}
	const labels = `{api="Fetch",listener="A",phase="handler"`
	expectSeries(t, all,
		`headgate_request_duration_seconds_bucket`+labels+`,le="0.0003"} 0`,
		`headgate_request_duration_seconds_bucket`+labels+`,le="0.001"} 1`,
		`headgate_request_duration_seconds_bucket`+labels+`,le="10"} 2`,
		`headgate_request_duration_seconds_bucket`+labels+`,le="+Inf"} 3`,
		`headgate_request_duration_seconds_sum`+labels+`} 60.003`,
		`headgate_requests_total{api="Fetch",listener="A",version="17"} 3`)
}

func TestAPeerCannotAddLabelsWithoutBound(t *testing.T) {
	all := handlers.NewMetrics()
	listener := counters(all)
	for number := math.MinInt16; number <= math.MaxInt16; number++ {
		listener.Observe(reactor.Timing{Loop: number, Kind: metrics.Kind(wire.APIKey(number), 0)})
		listener.Observe(reactor.Timing{Loop: number, Kind: metrics.Kind(wire.APIVersions, int16(number))})
	}
	if series := strings.Count(scrape(all), "\nheadgate_requests_total{"); series > int(wire.MaxAPIKey)+40 {
		t.Errorf("%d series", series)
	}
	expectSeries(t, all, fmt.Sprintf(`headgate_requests_total{api="other",listener="A",version="other"} %d`, 1<<16-int(wire.MaxAPIKey)-1))
}

func TestRecordingAllocatesNothing(t *testing.T) {
	for _, listener := range []*metrics.Listener{counters(handlers.NewMetrics()), nil} {
		allocations := testing.AllocsPerRun(100, func() {
			listener.Observe(reactor.Timing{Queue: time.Microsecond})
		})
		if allocations != 0 {
			t.Errorf("%v allocations", allocations)
		}
	}
}

func BenchmarkObserve(b *testing.B) {
	listener := handlers.NewMetrics().Listener("A")
	for b.Loop() {
		listener.Observe(reactor.Timing{Queue: 5 * time.Microsecond, Handler: 20 * time.Microsecond, Send: 40 * time.Microsecond})
	}
}
