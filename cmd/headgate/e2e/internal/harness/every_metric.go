package harness

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// ScrapeEveryMetric returns /metrics of both back ends, in a state in which each metric has a series.
func ScrapeEveryMetric(t testing.TB) (scrape string) {
	t.Helper()
	authority := NewAuthority(t)
	pair := authority.Issue("server")
	embedded := Serve(t, "--listeners=SSL://127.0.0.1:0", "--ssl-cert-file", pair.CertFile, "--ssl-key-file", pair.KeyFile)
	proxy := Serve(t, "--upstream", embedded.Address(), "--upstream-ssl-ca-file", authority.File,
		"--upstream-ssl-cert-file", pair.CertFile, "--upstream-ssl-key-file", pair.KeyFile, "--metrics-max-principals=1", "--metrics-max-topics=1")
	proxy.WaitUntilReady()
	if produced := (Command{Arguments: []string{"produce", "-b", proxy.Address(), "-t", "orders"}, Stdin: "tea\n"}).Run(t); produced.ExitCode != 0 {
		t.Fatal(produced.Stderr)
	}
	failing := wire.AppendRequest(nil, 1, "test", &kmsg.DeleteTopicsRequest{Version: 4, TopicNames: []string{"missing"}})
	_, err := Dial(t, proxy.Address()).Write(append(kbin.AppendInt32(nil, int32(len(failing))), failing...))
	Must(t, err)
	for _, server := range []*Server{embedded, proxy} {
		Eventually(t, "the Produce to be timed, and the error counted", func() bool {
			return server.Metric("headgate_request_duration_seconds_count", `api="Produce"`) > 0 && server.Metric("headgate_response_errors_total") > 0
		})
		_, metrics := server.Get("/metrics")
		scrape += metrics
	}
	return scrape
}
