package upgrade

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// Every port is left to the kernel, so a successor that bound its own would not be found.
const withControlPlane = `
listeners=PLAINTEXT://127.0.0.1:0,CONTROL://127.0.0.1:0
listener.security.protocol.map=CONTROL:PLAINTEXT,MORE:PLAINTEXT
control.plane.listener.name=CONTROL
`

func TestNoPortClosesAndNoCounterFalls(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, proxied bool) {
		s := newSite(t, proxied, harness.Options{Config: withControlPlane})
		broker := dial(t, s.Address()).greet(t)
		records := startStream(t, s.Address())
		stopKnocking := watch(t, time.Millisecond, knock(s.Address(), broker, s.Listeners["CONTROL"]))
		stopScraping := scrape(t, 5*time.Millisecond, s.HTTP)
		const upgrades = 5
		for range upgrades { // Old processes overlap.
			harness.Must(t, s.Upgrade())
			records.awaitProgress()
		}
		stopKnocking()
		stopScraping()
		records.audit()
		if got := s.Metric("headgate_upgrades_total", `result="succeeded"`); got != upgrades {
			t.Errorf("%v upgrades were counted", got)
		}
		if got := dial(t, s.Address()).greet(t); got != broker {
			t.Errorf("the broker has moved from %s to %s", broker, got)
		}
		awaitOneProcess(t, s.Server)
		s.Stop()
	})
}

var produceCount = regexp.MustCompile(`(?m)^headgate_requests_total\{api="Produce".*\} (\S+)$`)

// scrape expects readiness, and a count that never falls. It keeps its connection, as Prometheus does.
func scrape(t *testing.T, interval time.Duration, address string) (stop func()) {
	client, highest := &http.Client{Timeout: harness.Patience, Transport: &http.Transport{}}, 0.0
	get := func(path string) ([]byte, error) {
		response, err := client.Get("http://" + address + path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
		}
		return body, err
	}
	stopWatching := watch(t, interval, func() error {
		if _, err := get("/readyz"); err != nil {
			return err
		}
		body, err := get("/metrics")
		if err != nil {
			return err
		}
		count := 0.0
		if match := produceCount.FindSubmatch(body); match != nil {
			count, _ = strconv.ParseFloat(string(match[1]), 64)
		}
		if count < highest {
			return fmt.Errorf("the count of Produce requests fell from %v to %v", highest, count)
		}
		highest = count
		return nil
	})
	return func() { stopWatching(); client.CloseIdleConnections() }
}

func TestSettingsAreReadAfreshAndTheControlPlanesCarryOver(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, proxied bool) {
		// A port that the kernel picked could be another test's as soon as it is closed.
		reserved := harness.Loopback(harness.FreePorts(t, 8))
		s := newSite(t, proxied, harness.Options{Config: strings.Replace(withControlPlane, "127.0.0.1:0", reserved, 1)})
		altered := ask[*kmsg.IncrementalAlterConfigsResponse](t, dial(t, s.Listeners["CONTROL"]), &kmsg.IncrementalAlterConfigsRequest{
			Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1",
				Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "num.io.threads", Value: new("9")}},
			}},
		})
		harness.Must(t, wire.ErrorCode(altered.Resources[0].ErrorCode).Err())
		more := harness.Loopback(harness.FreePorts(t, 8))
		s.configure("queued.max.requests=77\nlisteners=CONTROL://127.0.0.1:0,MORE://" + more)
		for range 2 {
			harness.Must(t, s.Upgrade())
			if workers, queue := s.Metric("headgate_workers", `plane="data"`), s.Metric("headgate_request_queue_capacity", `plane="data"`); workers != 9 || queue != 77 {
				t.Errorf("got %v workers and a queue of %v", workers, queue)
			}
		}
		dial(t, more).greet(t)
		if knock(s.Address())() == nil {
			t.Error("the port of a listener that was removed is still open")
		}
	})
}

func TestLearnedBrokersCarryOverAnOutage(t *testing.T) {
	t.Parallel()
	s := newSite(t, true, harness.Options{Config: "upstream.refresh.interval.ms=500"})
	s.log.Stop()
	harness.Eventually(t, "the outage to show", func() bool { return s.Metric("headgate_ready") == 0 })
	harness.Must(t, s.Upgrade())
	if brokers := s.Metric("headgate_upstream_brokers"); brokers != 1 {
		t.Errorf("the successor knows %v brokers", brokers)
	}
	s.log.Restart()
	s.WaitUntilReady()
}

func TestSIGUSR2Upgrades(t *testing.T) {
	t.Parallel()
	s := newSite(t, false, harness.Options{})
	s.Signal(syscall.SIGUSR2)
	s.WaitForLog(`"message":"upgraded"`)
	s.Follow(s.Successors()[0])
	awaitOneProcess(t, s.Server)
	dial(t, s.Address()).greet(t)
	s.Stop()
}

func TestStoppingTheSuccessorStopsAPredecessorThatStillDrains(t *testing.T) {
	t.Parallel()
	s := newSite(t, true, harness.Options{Config: "upgrade.spread=24h"})
	c := dial(t, s.Address())
	c.greet(t)
	harness.Must(t, s.Upgrade())
	c.greet(t)
	if open := s.Metric("headgate_connections"); open != 1 {
		t.Errorf("%v connections are shown, and the old process has one", open)
	}
	s.Stop()
}

func TestTheCommandRefusesWhatIsNoServer(t *testing.T) {
	t.Parallel()
	for pid, want := range map[string]harness.Result{
		strconv.Itoa(syscall.Getpid()): {ExitCode: 1, Stderr: "is no Headgate server"},
		"0":                            {ExitCode: 2, Stderr: "must be a process id"},
	} {
		got := harness.Run(t, "upgrade", "--pid", pid)
		if harness.ExpectText(t, got.Stderr, want.Stderr); got.ExitCode != want.ExitCode {
			t.Errorf("--pid %s: got exit code %d", pid, got.ExitCode)
		}
	}
}
