package bench

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func (r report) total(figure string) float64 { return r.Results[0].Rows[0].Figures[figure].Overall }

func TestThroughAnOutageOfItsOwnServer(t *testing.T) {
	cases := make(map[string]func(*testing.T))
	for name, flags := range map[string]string{
		"a restart":  "--through=restart --serve-flag=tls=true",
		"a crash":    "--through=crash --idempotent --acks=all --batch-records=3 -z=lz4",
		"an upgrade": "--through=upgrade",
	} {
		for _, proxy := range []bool{false, true} {
			cases[name+map[bool]string{true: " of the proxy"}[proxy]] = func(t *testing.T) {
				flags := strings.Fields(flags)
				if proxy {
					flags = append(flags, "--upstream", harness.Serve(t).Address())
				}
				r := measure(t, flags...)
				harness.ExpectText(t, r.ending(t), "Through "+name+", the longest pause was ", "acknowledged records none was lost or doubled.")
				if r.total("lost_connections") < 4 || r.total("written_records") < 8 || r.total("longest_pause_ms") <= 0 {
					t.Errorf("the producers met no outage: %+v", r.Results[0].Rows[0].Figures)
				}
			}
		}
	}
	together(t, cases)
}

func TestUpgradedServerDoesNotOutliveTheRun(t *testing.T) {
	t.Parallel()
	temporary := t.TempDir()
	command := exec.CommandContext(t.Context(), harness.Binary(t), brief("--through=upgrade", "-d=2s")...)
	command.Env = append(os.Environ(), "TMPDIR="+temporary)
	harness.Must(t, command.Start())
	var address string
	harness.Eventually(t, "the server to name its address", func() bool {
		logs, _ := filepath.Glob(filepath.Join(temporary, "*", "server.log"))
		for _, path := range logs {
			log, _ := os.ReadFile(path)
			address = regexp.MustCompile(`127\.0\.0\.1:\d{5}`).FindString(string(log))
		}
		return address != ""
	})
	harness.Must(t, command.Wait())
	harness.Eventually(t, "its port to close", func() bool {
		connection, err := net.Dial("tcp", address)
		return err != nil || connection.Close() != nil
	})
}

// A fault is done to the tenth Produce request on its way to a real server. It returns whether to hang up in place of
// passing the answer on.
type fault func(request, previous []byte) (hangUp bool)

// serveBehind returns the address of a server whose clients all pass through a relay with the fault.
func serveBehind(t *testing.T, strike fault) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	address, bound := listener.Addr().String(), harness.Loopback(harness.FreePorts(t, 1))
	harness.Serve(t, "--listeners=PLAINTEXT://"+bound, "--advertised-listeners=PLAINTEXT://"+address)
	var produced atomic.Int64
	relay := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		server, err := net.Dial("tcp", bound)
		if err != nil {
			return
		}
		defer func() { _ = server.Close() }()
		var previous []byte
		for request := readFrame(client); request != nil; request = readFrame(client) {
			hangUp := false
			if wire.APIKey(binary.BigEndian.Uint16(request[4:])) == wire.Produce {
				hangUp = produced.Add(1) == 10 && strike(request, previous)
				previous = request
			}
			_, _ = server.Write(request)
			response := readFrame(server)
			if hangUp || response == nil {
				return
			}
			_, _ = client.Write(response)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return address
}

func readFrame(connection net.Conn) []byte {
	frame := make([]byte, 4)
	if _, err := io.ReadFull(connection, frame); err != nil {
		return nil
	}
	frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
	if _, err := io.ReadFull(connection, frame[4:]); err != nil {
		return nil
	}
	return frame
}

func TestOutageReportsWhatReallyHappened(t *testing.T) {
	const stall = 400 * time.Millisecond
	dropAnswer := func(_, _ []byte) bool { return true }
	cases := make(map[string]func(*testing.T))
	for name, c := range map[string]struct {
		strike                fault
		flags, want           string
		lost, doubled, resent float64
		pause                 time.Duration
	}{
		"a batch that is stored elsewhere is lost": {
			strike: func(request, _ []byte) bool {
				copy(request[bytes.Index(request, []byte("wanted")):], "astray")
				return false
			},
			lost: 3, want: "acknowledged records 3 were lost.",
		},
		"a batch whose answer is dropped is doubled": {strike: dropAnswer, doubled: 3, resent: 3, want: "3 were doubled. A batch that is sent again"},
		"but not an idempotent one":                  {strike: dropAnswer, flags: "--idempotent --acks=all", resent: 3, want: "none was lost or doubled."},
		"a loss and a double do not cancel": {
			strike: func(request, previous []byte) bool {
				copy(request[12:], previous[12:]) // all that follows the correlation id
				return false
			},
			lost: 3, doubled: 3, want: "3 were lost and 3 were doubled.",
		},
		"a stall is the longest pause": {
			strike: func(_, _ []byte) bool { time.Sleep(stall); return false },
			pause:  stall, want: "in which no connection was lost",
		},
	} {
		cases[name] = func(t *testing.T) {
			address := serveBehind(t, c.strike)
			harness.Command{Arguments: []string{"produce", "-b", address, "-t", "astray"}, Stdin: "first\n"}.Run(t)
			result := harness.Run(t, brief(append(strings.Fields(c.flags), "--through=outage", "-b", address, "-t=wanted", "-c=1", "-d=2s", "--partitions=1", "--batch-records=3", "--json")...)...)
			var r report
			if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil {
				t.Fatalf("%v: %+v", err, result)
			}
			harness.ExpectText(t, r.ending(t), c.want)
			if r.total("lost_records") != c.lost || r.total("doubled_records") != c.doubled || r.total("resent_records") != c.resent ||
				r.total("longest_pause_ms") < float64(c.pause.Milliseconds()) {
				t.Errorf("got %+v", r.Results[0].Rows[0].Figures)
			}
			if harmed := c.lost+c.doubled > 0; harmed != (result.ExitCode == 1) || harmed != (result.Stderr != "") {
				t.Errorf("exit code %d, with %q", result.ExitCode, result.Stderr)
			}
		}
	}
	together(t, cases)
}
