package network

import (
	"errors"
	"io"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestSIGTERMAnswersWhatWasAccepted(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		const appends = 5
		server := b.start(t, "")
		idle, c := dial(t, server.Address()), dial(t, server.Address())
		metadata(t, idle, "quiet", "topic")

		// The appends are behind a long poll, so they are still owed at the signal.
		frames := c.frame(fetchRequest("quiet", time.Hour))
		for range appends {
			frames = append(frames, c.frame(produceRequest(t, "topic", -1, []byte("owed")))...)
		}
		harness.Must(t, c.write(frames))
		waitForMetric(t, b.log(server), 1, "headgate_waiting_fetches")
		server.Signal(syscall.SIGTERM)
		wantClosed(t, idle.pong())
		if b.cluster != nil { // Only the cluster can end a relayed long poll.
			harness.Must(t, dial(t, b.cluster.Address()).send(produceRequest(t, "quiet", 1, []byte("wake"))))
		}

		_, err := c.fetched()
		harness.Must(t, err)
		for want := range int64(appends) {
			if offset, err := c.acknowledged(); err != nil || offset != want {
				t.Fatalf("got offset %d, %v, want %d", offset, err, want)
			}
		}
		if err := c.pong(); !errors.Is(err, io.EOF) {
			t.Errorf("got %v, want an orderly close", err)
		}
		harness.Must(t, c.Close())
		if code := server.Wait(); code != 0 || len(server.LogLines("shutdown.timeout")) > 0 {
			t.Errorf("exit code %d, or the drain ran into its deadline", code)
		}

		server.Restart()
		c = dial(t, server.Address())
		harness.Must(t, c.send(fetchRequest("topic", 0)))
		if partition, err := c.fetched(); err != nil || partition.HighWatermark != appends {
			t.Errorf("after a restart the log ends at %d, %v", partition.HighWatermark, err)
		}
	})
}

func TestTheDelayServesOnUntilASecondSignal(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		server := b.start(t, "shutdown.delay=1h")
		server.Signal(syscall.SIGTERM)
		harness.Eventually(t, "/readyz to fail", func() bool {
			status, _ := server.Get("/readyz")
			return status == http.StatusServiceUnavailable
		})
		harness.Must(t, dial(t, server.Address()).ping())
		server.Signal(syscall.SIGINT)
		if code := server.Wait(); code != 1 {
			t.Errorf("exit code %d, want 1", code)
		}
	})
}

func TestAClientThatNeverReadsCannotHoldUpTheStop(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		server := b.start(t, "shutdown.timeout=200ms\nsocket.send.buffer.bytes=64KiB")
		c := dial(t, server.Address())
		metadata(t, c, "topic")
		harness.Must(t, c.send(produceRequest(t, "topic", 1, make([]byte, 1<<20-100))))
		_, err := c.acknowledged()
		harness.Must(t, err)
		var frames []byte
		for range 64 {
			frames = append(frames, c.frame(fetchRequest("topic", 0))...)
		}
		harness.Must(t, c.write(frames))
		_, err = c.fetched()
		harness.Must(t, err)
		server.Stop()
		server.WaitForLog("shutdown.timeout passed")
	})
}

func TestTheStopClosesConnectionsThatQuotasHold(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Config: "max.connections=2\nmax.connection.creation.rate.per.ip=1"})
	held := []*client{dial(t, server.Address())}
	harness.Must(t, held[0].ping()) // First, or another could take the address's one turn.
	for range 4 {                   // One is held for its address's rate, and the rest wait for a slot.
		held = append(held, dial(t, server.Address()))
	}
	server.Signal(syscall.SIGTERM)
	for _, c := range held {
		wantClosed(t, c.pong())
		harness.Must(t, c.Close())
	}
	if code := server.Wait(); code != 0 || len(server.LogLines("shutdown.timeout")) > 0 {
		t.Errorf("exit code %d, or the drain ran into its deadline", code)
	}
}
