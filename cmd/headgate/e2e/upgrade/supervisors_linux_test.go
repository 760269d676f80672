package upgrade

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// notices returns the path of a socket like systemd's, and a function that returns its next message and who sent it.
func notices(t *testing.T) (path string, next func() string) {
	path = fmt.Sprintf("@headgate-test-notify-%d-%d", os.Getpid(), time.Now().UnixNano())
	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: path, Net: "unixgram"})
	harness.Must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	raw, err := socket.SyscallConn()
	harness.Must(t, err)
	harness.Must(t, raw.Control(func(fd uintptr) { harness.Must(t, unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_PASSCRED, 1)) }))
	return path, func() string {
		text, credentials := make([]byte, 4096), make([]byte, unix.CmsgSpace(unix.SizeofUcred))
		harness.Must(t, socket.SetReadDeadline(time.Now().Add(harness.Patience)))
		n, _, _, _, err := socket.ReadMsgUnix(text, credentials)
		harness.Must(t, err)
		control, err := unix.ParseSocketControlMessage(credentials)
		harness.Must(t, err)
		sender, err := unix.ParseUnixCredentials(&control[0])
		harness.Must(t, err)
		return fmt.Sprintf("%d: %s", sender.Pid, text[:n])
	}
}

// asMainProcess runs the server as systemd does.
var asMainProcess = []string{"sh", "-c", `SYSTEMD_EXEC_PID=$$ exec "$@"`, "sh"}

// systemd believes only the main process, and stops the service if that exits or says STOPPING=1.
func TestSystemdHearsOfTheSuccessorFromTheMainProcess(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, proxied bool) {
		path, next := notices(t)
		s := newSite(t, proxied, harness.Options{Environment: []string{"NOTIFY_SOCKET=" + path}, Wrapper: asMainProcess})
		expect := func(pid int, text string) {
			t.Helper()
			if got, want := next(), fmt.Sprintf("%d: %s", pid, text); got != want {
				t.Fatalf("systemd heard %q, want %q", got, want)
			}
		}
		expect(s.PID(), "READY=1")
		s.configure("policy.file=/no/such/policy.yaml")
		s.mustFail("policy")
		s.configure("")
		for range 2 {
			old := s.PID()
			harness.Must(t, s.Upgrade())
			awaitOneProcess(t, s.Server)
			expect(old, "MAINPID="+strconv.Itoa(s.PID()))
		}
		s.Stop()
		expect(s.PID(), "STOPPING=1")
	})
}

func TestAUnitThatCannotBeNotifiedIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t, false, harness.Options{Environment: []string{"NOTIFY_SOCKET="}, Wrapper: asMainProcess})
	s.mustFail("Type=notify", "the old process serves on")
}

func TestAContainersInitIsRefused(t *testing.T) {
	t.Parallel()
	init := filepath.Join(t.TempDir(), "tini")
	harness.Must(t, os.Symlink("/bin/sh", init))
	s := newSite(t, false, harness.Options{Wrapper: []string{init, "-c", `"$@"; exit`, "sh"}})
	pid, err := strconv.Atoi(regexp.MustCompile(`"pid":(\d+)`).FindStringSubmatch(s.WaitForLog(`"message":"serving"`))[1])
	harness.Must(t, err)
	s.Follow(pid)
	defer s.Stop()
	s.mustFail("runs under tini", "the old process serves on")
}

var socketOrPipe = regexp.MustCompile(`:\[\d+\]$`)

// descriptors counts a process's open files by kind, but for those of the log.
func descriptors(t *testing.T, pid int) map[string]int {
	paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	harness.Must(t, err)
	kinds := map[string]int{}
	for _, path := range paths {
		if target, err := os.Readlink(path); err == nil && !strings.HasPrefix(target, "/") {
			kinds[socketOrPipe.ReplaceAllString(target, "")]++
		}
	}
	return kinds
}

// restingDescriptors waits out those of a probe or a scrape.
func restingDescriptors(t *testing.T, server *harness.Server) (resting map[string]int) {
	const enough = 70 // polls, which outlast a closing connection's linger
	same := 0
	harness.Eventually(t, "the descriptors to rest", func() bool {
		now := descriptors(t, server.PID())
		if same++; !maps.Equal(now, resting) {
			same, resting = 0, now
		}
		return same >= enough
	})
	resting["socket"] -= sharedConnections(server)
	return resting
}

// sharedConnections are those of fan-in, which outlive the clients that needed them.
func sharedConnections(server *harness.Server) int {
	return int(server.Metric("headgate_fan_in_connections"))
}

func expectDescriptors(t *testing.T, server *harness.Server, want map[string]int) {
	t.Helper()
	awaitOneProcess(t, server)
	var got map[string]int
	defer func() { t.Logf("descriptors: %v at first, %v now", want, got) }()
	harness.Eventually(t, "the descriptors to be no more than at first", func() bool {
		got = restingDescriptors(t, server)
		// The first count may have caught a connection that has closed since.
		return !slices.ContainsFunc(slices.Collect(maps.Keys(got)), func(kind string) bool { return got[kind] > want[kind] })
	})
}

func TestTenUpgradesLeakNoDescriptor(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, proxied bool) {
		s := newSite(t, proxied, harness.Options{Config: withControlPlane})
		before := restingDescriptors(t, s.Server)
		s.configure("policy.file=/no/such/policy.yaml")
		s.mustFail("policy")
		expectDescriptors(t, s.Server, before)
		s.configure("")
		for range 10 {
			harness.Must(t, s.Upgrade())
		}
		expectDescriptors(t, s.Server, before)
	})
}
