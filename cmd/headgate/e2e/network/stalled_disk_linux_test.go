package network

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// stall makes another process's open of a file hang, as on a slow disk, by holding
// a lease on it. The kernel takes the lease away after 45 seconds.
type stall struct {
	t       *testing.T
	file    *os.File
	release func()
}

func stallFile(t *testing.T, path string) stall {
	t.Helper()
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	harness.Must(t, err)
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	harness.Must(t, err)
	s := stall{t: t, file: file, release: sync.OnceFunc(func() { _ = file.Close() })}
	t.Cleanup(s.release)
	return s
}

func (s stall) waitUntilReached() {
	s.t.Helper()
	harness.Eventually(s.t, "the server to open "+s.file.Name(), func() bool {
		lease, err := unix.FcntlInt(s.file.Fd(), unix.F_GETLEASE, 0)
		return err == nil && lease == unix.F_UNLCK
	})
}

func TestDataPortsOpenOnlyAfterRecovery(t *testing.T) {
	t.Parallel()
	earlier := harness.Serve(t)
	metadata(t, dial(t, earlier.Address()), "kept")
	earlier.Stop()

	disk := stallFile(t, filepath.Join(earlier.DataDir, "headgate.json"))
	port := harness.FreePorts(t, 3)
	data, control, web := harness.Loopback(port), harness.Loopback(port+1), harness.Loopback(port+2)
	server := harness.Launch(t, harness.Options{
		Config:    withControlPlane + "listeners=PLAINTEXT://" + data + ",CONTROL://" + control,
		Arguments: []string{"--data-dir=" + earlier.DataDir, "--http-listen=" + web},
	})
	server.HTTP = web
	disk.waitUntilReached()

	if accepting(data) {
		t.Error("the data port is open before the log is")
	}
	dial(t, control).wantSetting(t, "data.dir", earlier.DataDir, kmsg.ConfigSourceStaticBrokerConfig)
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/metrics": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		if status, _ := server.Get(path); status != want {
			t.Errorf("%s: got %d, want %d", path, status, want)
		}
	}

	disk.release()
	server.WaitUntilReady()
	harness.Must(t, dial(t, data).ping())
}

func TestAStopDuringRecoveryKeepsItsDeadline(t *testing.T) {
	t.Parallel()
	earlier := harness.Serve(t)
	earlier.Stop()
	disk := stallFile(t, filepath.Join(earlier.DataDir, "headgate.json"))
	server := harness.Launch(t, harness.Options{Arguments: []string{"--data-dir=" + earlier.DataDir, "--shutdown-timeout=50ms"}})
	disk.waitUntilReached()
	server.Signal(unix.SIGTERM)
	if code := server.Wait(); code != 1 || !strings.Contains(server.Log(), "before the start was complete") {
		t.Errorf("exit code %d", code)
	}
}

func TestTheControlPlaneAnswersWhileTheDataPlaneIsFull(t *testing.T) {
	t.Parallel()
	const data, requests = `plane="data"`, `pool="requests"`
	server := harness.Start(t, harness.Options{Config: withControlPlane + `
num.io.threads=1
queued.max.requests=2
queued.max.request.bytes=1MiB
socket.request.stall.ms=10m
max.connections=7`})

	// Three clients send most of a frame that is larger than the pool.
	for range 3 {
		c := dial(t, server.Address())
		frame := c.frame(produceRequest(t, "topic", 1, make([]byte, 2<<20)))
		go func() { _ = c.write(frame[:len(frame)-1]) }() // It ends when the test closes c.
	}
	poolIsFull := func() bool {
		return server.Metric("headgate_memory_pool_available_bytes", data, requests) <= 0 &&
			server.Metric("headgate_memory_pool_waiting_connections", data, requests) > 0
	}
	harness.Eventually(t, "the pool to run out", poolIsFull)

	// The first producer id is written to disk, which holds the only worker. Three more requests overfill the ring.
	disk := stallFile(t, filepath.Join(server.DataDir, "headgate.json.tmp"))
	harness.Must(t, dial(t, server.Address()).send(&kmsg.InitProducerIDRequest{}))
	disk.waitUntilReached()
	queued := []*client{dial(t, server.Address()), dial(t, server.Address()), dial(t, server.Address())}
	for _, c := range queued {
		harness.Must(t, c.send(pingRequest()))
	}
	waitForMetric(t, server, 2, "headgate_request_queue_size", data)

	waitForMetric(t, server, 7, "headgate_connections", `listener="PLAINTEXT"`)
	queued = append(queued, dialAndWait(t, server.Address()))
	if open := server.Metric("headgate_connections", `listener="PLAINTEXT"`); open != 7 {
		t.Fatalf("%v connections are open, over the limit", open)
	}

	operator := dial(t, server.Listeners["CONTROL"])
	operator.wantSetting(t, "max.connections", "7", kmsg.ConfigSourceStaticBrokerConfig)
	harness.Must(t, operator.alter(t, "max.connections=8"))
	waitForMetric(t, server, 8, "headgate_connections", `listener="PLAINTEXT"`)
	if server.Metric("headgate_request_queue_size", data) != 2 || !poolIsFull() {
		t.Error("the data plane did not stay full")
	}

	harness.Must(t, operator.alter(t, "num.io.threads=2")) // A second worker gets past the stuck one.
	for _, c := range queued {
		harness.Must(t, c.pong())
	}
}
