//go:build soak

package soak

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const spareDescriptors = 8

func (r *run) kill() {
	r.awaitRecordsInFlight()
	r.server.Signal(syscall.SIGKILL)
	if code := r.server.Wait(); code != -1 && len(r.server.Successors()) == 0 { // Only the first process's code is known.
		r.t.Fatalf("the server exited by itself, with %d", code)
	}
	r.server.Restart()
}

// killBeforeAnswers kills the server while its answers are held up, so the next one gets those records again.
func (r *run) killBeforeAnswers() {
	before := r.clientSide.droppedReads.Load()
	r.clientSide.set(withholding)
	r.await("an answer to be held", func() bool { return r.clientSide.droppedReads.Load() > before })
	r.linger()
	r.kill()
	r.clientSide.set(healthy)
}

func (r *run) terminate() {
	r.awaitRecordsInFlight()
	r.server.Stop()
	r.server.Restart()
}

// upgrade ends the process with no restart.
func (r *run) upgrade() {
	defer r.expectRise("headgate_upgrades_total", 1, `result="succeeded"`)()
	r.awaitRecordsInFlight()
	harness.Must(r.t, r.server.Upgrade())
	r.await("the old process to exit", func() bool { return len(r.server.Processes()) == 1 })
}

func (r *run) awaitRecordsInFlight() {
	r.await("a record in flight", func() bool {
		for l := range r.ledgers {
			if l.sent.Load() > l.acknowledged.Load() {
				return true
			}
		}
		return false
	})
}

// resize changes both counts by SIGHUP.
func (r *run) resize() {
	const most = 8
	other := func(count int) int { return 1 + (count+r.random.IntN(most-1))%most }
	r.resizeTo(other(r.loops), other(r.workers))
}

func (r *run) resizeTo(loops, workers int) {
	r.loops, r.workers = loops, workers
	harness.Must(r.t, r.server.Reload(r.config()))
	r.await("the new sizes", func() bool {
		return r.server.Metric("headgate_loops", `plane="data"`) == float64(loops) &&
			r.server.Metric("headgate_workers", `plane="data"`) == float64(workers)
	})
}

// freeze is a stall on the server's side: its timers all fall due at once, and its sockets are full.
func (r *run) freeze() {
	r.server.Signal(syscall.SIGSTOP)
	r.await("the process to stop", func() bool {
		status, err := os.ReadFile(r.procPath("status"))
		harness.Must(r.t, err)
		return strings.Contains(string(status), "T (stopped)")
	})
	r.linger()
	r.server.Signal(syscall.SIGCONT)
}

// exhaustDescriptors fills the server's table, so that accepting, dialling and opening files all fail.
func (r *run) exhaustDescriptors() {
	defer r.expectRise("headgate_acceptor_blocked_seconds_total", 1e-6)()
	limit := len(r.descriptors()) + spareDescriptors
	restore := r.limit(unix.RLIMIT_NOFILE, uint64(limit))
	for range limit + spareDescriptors {
		conn := r.dial()
		defer func() { _ = conn.Close() }()
	}
	r.await("every descriptor to be taken", func() bool {
		open := r.descriptors()
		for fd := range limit {
			if _, taken := open[fd]; !taken {
				return false
			}
		}
		return true
	})
	r.linger()
	r.linger()
	restore()
}

// fillDisk lets no file grow past a size, which cuts a write short and fails the next, as a full
// disk does. Mounting a small file system would take privileges.
func (r *run) fillDisk() (restore func()) {
	failed := r.expectRise("headgate_log_failures_total", 1)
	restore = r.limit(unix.RLIMIT_FSIZE, 1+r.random.Uint64N(16<<10))
	failed()
	r.linger()
	return restore
}

func (r *run) fullDisk() { r.fillDisk()() }

// killOnFullDisk may leave half a batch at the end of a log. No other kill may make the offsets skip.
func (r *run) killOnFullDisk() {
	r.fillDisk()
	for l := range r.ledgers {
		l.allowGap()
	}
	r.kill()
}

// limit lowers a soft limit of the running server, which its owner may do.
func (r *run) limit(resource int, value uint64) (restore func()) {
	var old unix.Rlimit
	harness.Must(r.t, unix.Prlimit(r.server.PID(), resource, nil, &old))
	harness.Must(r.t, unix.Prlimit(r.server.PID(), resource, &unix.Rlimit{Cur: value, Max: old.Max}, nil))
	return func() { harness.Must(r.t, unix.Prlimit(r.server.PID(), resource, &old, nil)) }
}

func (r *run) procPath(name string) string { return fmt.Sprintf("/proc/%d/%s", r.server.PID(), name) }

// descriptors returns what each of the server's descriptors refers to.
func (r *run) descriptors() map[int]string {
	entries, err := os.ReadDir(r.procPath("fd"))
	harness.Must(r.t, err)
	open := map[int]string{}
	for _, entry := range entries {
		fd, err := strconv.Atoi(entry.Name())
		harness.Must(r.t, err)
		if target, err := os.Readlink(r.procPath("fd/" + entry.Name())); err == nil { // or closed meanwhile
			open[fd] = target
		}
	}
	return open
}
