package network

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// load keeps pipelined appends going on connections that must see no trouble.
type load struct {
	t       *testing.T
	rounds  []*atomic.Int64 // by connection
	stopped atomic.Bool
	running sync.WaitGroup
}

func startLoad(t *testing.T, clients []*client) *load {
	t.Helper()
	l := &load{t: t}
	t.Cleanup(l.stop)
	for i, c := range clients {
		topic, rounds := fmt.Sprint("load-", i), new(atomic.Int64)
		metadata(t, c, topic)
		request := produceRequest(t, topic, 1, make([]byte, 100))
		l.rounds = append(l.rounds, rounds)
		l.running.Go(func() {
			const depth = 4
			for next := int64(0); !l.stopped.Load(); rounds.Add(1) {
				for range depth {
					if err := c.send(request); err != nil {
						t.Errorf("%s: %v", topic, err)
						return
					}
				}
				for range depth {
					if offset, err := c.acknowledged(); err != nil || offset != next {
						t.Errorf("%s: got offset %d, %v, want %d", topic, offset, err, next)
						return
					}
					next++
				}
			}
		})
	}
	return l
}

// waitForProgress waits until every connection has done more work.
func (l *load) waitForProgress() {
	l.t.Helper()
	for _, rounds := range l.rounds {
		goal := rounds.Load() + 3
		harness.Eventually(l.t, "the load to go on", func() bool { return rounds.Load() >= goal || l.t.Failed() })
	}
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.running.Wait()
}

func TestChangesUnderLoadDisturbNoConnection(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		authority := harness.NewAuthority(t)
		trust, first, second := authority.ClientConfig(), authority.Issue("first"), authority.Issue("second")
		port := harness.FreePorts(t, 12)
		plain, secure, extra := harness.Loopback(port), harness.Loopback(port+4), harness.Loopback(port+8)
		config := func(loops, workers int, more string) string {
			return fmt.Sprintf("num.network.threads=%d\nnum.io.threads=%d\nlisteners=PLAINTEXT://%s,SSL://%s%s\n", loops, workers, plain, secure, more)
		}
		server := b.start(t, config(2, 8, ""), "--listener-security-protocol-map=EXTRA:PLAINTEXT", "--socket-request-stall-ms=10m",
			"--ssl-cert-file="+first.CertFile, "--ssl-key-file="+first.KeyFile)
		dialPairs := func(count int) (clients []*client) {
			for range count {
				clients = append(clients, dial(t, plain), dialTLS(t, secure, trust))
			}
			return clients
		}

		// Enough of each that some are on every loop that there is.
		parked, halfway := dialPairs(2), dialPairs(2)
		value := bytes.Repeat([]byte("streamed"), 64<<10)
		var rests [][]byte
		for i := range parked {
			topic := fmt.Sprint("parked-", i)
			metadata(t, parked[i], topic)
			harness.Must(t, parked[i].send(fetchRequest(topic, time.Hour)))
			frame := halfway[i].frame(produceRequest(t, topic, -1, value))
			harness.Must(t, halfway[i].write(frame[:len(frame)/2]))
			rests = append(rests, frame[len(frame)/2:])
		}
		waitForMetric(t, b.log(server), float64(len(parked)), "headgate_waiting_fetches")
		busy := startLoad(t, dialPairs(4))
		resize := func(loops, workers int, more string) {
			harness.Must(t, server.Reload(config(loops, workers, more)))
			waitForMetric(t, server, float64(loops), "headgate_loops")
			waitForMetric(t, server, float64(workers), "headgate_workers")
			busy.waitForProgress()
		}

		resize(8, 2, ",EXTRA://"+extra)
		harness.Eventually(t, "connections to move to a new loop", func() bool { return server.Metric("headgate_loop_connections", `loop="7"`) > 0 })
		visitor := dial(t, extra)
		harness.Must(t, visitor.ping())

		harness.ReplaceFile(t, first.CertFile, second.CertPEM)
		if err := server.Reload(""); err == nil || servedName(t, secure, trust) != "first" {
			t.Errorf("a certificate without its key: got %v, want it refused and the old one kept", err)
		}
		harness.ReplaceFile(t, first.KeyFile, second.KeyPEM)

		resize(1, 16, "")
		if name := servedName(t, secure, trust); name != "second" {
			t.Errorf("the %s certificate is still served", name)
		}
		wantClosed(t, visitor.pong())
		if accepting(extra) {
			t.Error("the removed listener still accepts")
		}

		for i := range parked {
			harness.Must(t, halfway[i].write(rests[i]))
			_, err := halfway[i].acknowledged()
			harness.Must(t, err)
			if partition, err := parked[i].fetched(); err != nil || !bytes.Contains(partition.RecordBatches, value) {
				t.Errorf("parked Fetch %d: got %d bytes, %v", i, len(partition.RecordBatches), err)
			}
		}
		harness.Eventually(t, "the other loops to retire", func() bool {
			_, metrics := server.Get("/metrics")
			return strings.Count(metrics, "\nheadgate_loop_connections{") == 1
		})
		busy.waitForProgress()
		for _, c := range append(parked, halfway...) {
			harness.Must(t, c.ping())
		}
	})
}

func TestARefusedReloadChangesNothing(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, b backend) {
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		harness.Must(t, err)
		defer func() { _ = taken.Close() }()
		port := harness.FreePorts(t, 12)
		added := harness.Loopback(port + 4)
		one := "listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT\nlisteners=PLAINTEXT://" + harness.Loopback(port)
		server := b.start(t, "num.network.threads=4\n"+one)

		wanted := "num.network.threads=6\n" + one + ",A://" + added
		for fault, want := range map[string]string{
			",B://" + taken.Addr().String(): "in use",
			"\nqueued.max.requests=3":       "queued.max.requests cannot change while running",
			"\nnum.io.thread=3":             "did you mean num.io.threads",
		} {
			if err := server.Reload(wanted + fault); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			if loops := server.Metric("headgate_loops"); loops != 4 || accepting(added) {
				t.Errorf("after %q there are %v loops, or the new listener is open", fault, loops)
			}
		}
		harness.Must(t, server.Reload(wanted))
		harness.Must(t, dial(t, added).ping())
		waitForMetric(t, server, 6, "headgate_loops")
		waitForMetric(t, server, 3, "headgate_settings_changes_total", `result="refused"`)
	})
}

func TestTheLogLevelChangesWhileRunning(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{Config: "log.level=error"})
	offend := func() string {
		c := dial(t, server.Address())
		harness.Must(t, c.write([]byte{0xff, 0xff, 0xff, 0xff}))
		wantClosed(t, c.pong())
		return c.LocalAddr().String()
	}
	quiet := offend()
	harness.Must(t, server.Reload("log.level=info"))
	server.WaitForLog(offend())
	if lines := server.LogLines(quiet); len(lines) > 0 {
		t.Errorf("logged at level error: %q", lines)
	}
}
