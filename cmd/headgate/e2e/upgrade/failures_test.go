package upgrade

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestAFailedSuccessorLeavesTheOldProcessUntouched(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, proxied bool) {
		port := harness.FreePorts(t, 16)
		listeners := "listeners=PLAINTEXT://" + harness.Loopback(port)
		s := newSite(t, proxied, harness.Options{Config: listeners})
		taken, err := net.Listen("tcp", harness.Loopback(port+8))
		harness.Must(t, err)
		defer func() { _ = taken.Close() }()
		records, bystander := startStream(t, s.Address()), dial(t, s.Address())
		failures := 0.0
		fails := func(fragments ...string) {
			t.Helper()
			s.mustFail(append(fragments, "the old process serves on")...)
			s.WaitForLog(append(fragments, "upgrade failed")...)
			bystander.greet(t)
			awaitOneProcess(t, s.Server)
			failures++
			s.restoreBinary()
			s.configure("")
		}

		s.install("exit 3")
		fails("ended before it had started (exit status 3)")
		harness.Must(t, os.Remove(s.binary))
		fails("cannot start the new binary", "no such file")
		s.install(fmt.Sprintf(`%q "$@" --no-such-flag; exit`, harness.Binary(t)))
		fails("unknown flag: --no-such-flag")
		s.install(fmt.Sprintf(`%q "$@"; exit`, harness.Binary(t)))
		fails("a wrapper must use exec")
		s.configure("queued.max.requests=many")
		fails("queued.max.requests")
		if !proxied { // Its data directory is named by a flag, so it could start with no file.
			harness.ReplaceFile(t, s.ConfigPath(), "")
			fails("the file holds no setting any more")
		}
		expired := harness.NewAuthority(t).IssueExpired("server")
		s.configure(strings.Replace(listeners, "PLAINTEXT", "SSL", 1) + "\nssl.cert.file=" + expired.CertFile + "\nssl.key.file=" + expired.KeyFile)
		fails("listener SSL", "expired")
		s.configure("policy.file=/no/such/policy.yaml")
		fails("/no/such/policy.yaml")
		s.configure(listeners + ",MORE://" + taken.Addr().String() + "\nlistener.security.protocol.map=MORE:PLAINTEXT")
		fails("address already in use")

		harness.Must(t, s.Reload(s.config+"upgrade.timeout=2s"))
		s.install("exec sleep 600")
		fails("had not started within upgrade.timeout (2s)")
		if proxied {
			// The successor has the last quarter of this to give its reason.
			harness.Must(t, s.Reload(s.config+"upgrade.timeout=8s"))
			s.configure("upstream=" + harness.Loopback(port+15))
			fails("cannot reach the Kafka cluster")
		}
		if got := s.Metric("headgate_upgrades_total", `result="failed"`); got != failures {
			t.Errorf("%v failures were counted, of %v", got, failures)
		}
		records.audit()
		// Had the sockets been made to block on their way to a successor, the acceptors would never end.
		s.Stop()
	})
}

func TestASuccessorThatCannotOpenTheDirectoryLeavesTheOldProcessServing(t *testing.T) {
	t.Parallel()
	s := newSite(t, false, harness.Options{Config: "data.dir=" + t.TempDir()})
	records := startStream(t, s.Address())
	stopKnocking, stopScraping := watch(t, time.Millisecond, knock(s.Address())), scrape(t, 5*time.Millisecond, s.HTTP)
	s.configure("data.dir=" + strings.TrimSuffix(harness.WriteFile(t, "stranger", "x"), "stranger"))
	for range 2 {
		s.mustFail("it is not Headgate's", "the old process serves on")
		records.awaitProgress()
	}
	s.configure("")
	harness.Must(t, s.Upgrade())
	stopKnocking()
	stopScraping()
	records.audit()
}

func TestSIGTERMEndsAnUpgradeAndBothProcesses(t *testing.T) {
	t.Parallel()
	s := newSite(t, false, harness.Options{Config: "upgrade.timeout=1h"})
	s.install("exec sleep 600")
	s.Signal(syscall.SIGUSR2)
	s.WaitForLog(`"message":"upgrading"`)
	s.mustFail("another upgrade is under way")
	s.Stop() // It waits for all that hold the log.
}

func TestAStopWhileTheDirectoryIsPassingStillClosesItCleanly(t *testing.T) {
	t.Parallel()
	s := newSite(t, false, harness.Options{Config: "upgrade.timeout=1h"})
	c := dial(t, s.Address())
	c.greet(t)
	ask[*kmsg.ProduceResponse](t, c, produceRequest(t, 1, 0, 0))
	s.installSaboteur("proceed", "new", syscall.SIGSTOP)
	s.Signal(syscall.SIGUSR2)
	c.awaitFIN(t)
	s.Stop()
	marker, err := os.ReadFile(filepath.Join(s.DataDir, "headgate.json"))
	if harness.Must(t, err); strings.Contains(string(marker), "cache_id") {
		t.Errorf("the directory is marked as in use: %s", marker)
	}
}

// steps are the messages between the two processes, in order.
var steps = []string{"hello", "socket", "state", "prepared", "proceed", "serving", "report"}

func TestEitherProcessIsKilledAtEachStep(t *testing.T) {
	t.Parallel()
	for _, victim := range []string{"old", "new"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			onBothBackends(t, func(t *testing.T, proxied bool) {
				s := newSite(t, proxied, harness.Options{Config: "http.listen=" + harness.Loopback(harness.FreePorts(t, 1))})
				records := startStream(t, s.Address())
				for index, step := range steps {
					old, started := s.PID(), len(s.Successors())
					s.installSaboteur(step, victim, syscall.SIGKILL)
					err := s.Upgrade()
					s.restoreBinary()
					switch {
					case victim == "new" && step != "report":
						if err == nil || !strings.Contains(err.Error(), "the old process serves on") {
							t.Fatalf("%s: the command said %v", step, err)
						}
					case victim == "old" && index > slices.Index(steps, "state"):
						s.Follow(s.Successors()[started])
						s.WaitForLog(`"message":"serving"`, fmt.Sprintf(`"pid":%d,`, s.PID()))
					default: // The survivor cannot serve, and ends by itself.
						s.Wait()
						s.Restart()
					}
					t.Logf("at %s, process %d gave way to %d", step, old, s.PID())
					awaitOneProcess(t, s.Server)
					records.awaitProgress()
				}
				harness.Must(t, s.Upgrade())
				records.audit()
			})
		})
	}
}

func TestTheSuccessorHangsAtEachStep(t *testing.T) {
	t.Parallel()
	onBothBackends(t, func(t *testing.T, proxied bool) {
		s := newSite(t, proxied, harness.Options{Config: "upgrade.timeout=2s"})
		records := startStream(t, s.Address())
		stopKnocking := watch(t, 10*time.Millisecond, knock(s.Address()))
		for _, step := range []string{"state", "proceed", "serving"} {
			s.installSaboteur(step, "new", syscall.SIGSTOP)
			s.mustFail("within upgrade.timeout", "the old process serves on")
			awaitOneProcess(t, s.Server)
			records.awaitProgress()
		}
		stopKnocking()
		records.audit()
	})
}
