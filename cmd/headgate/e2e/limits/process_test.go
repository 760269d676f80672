package limits

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/wire"
)

const serverPackage = "cmd/headgate/internal/server/"

var processTrials = map[string]func(*trial){
	"Loops": func(x *trial) {
		x.tryStart("num.network.threads", func(n int) string { return fmt.Sprint("num.network.threads=", n) })
	},
	"Workers": func(x *trial) {
		x.tryStart("num.io.threads", func(n int) string { return fmt.Sprint("num.io.threads=", n) })
	},
	"Commands that wait for an upgrade": func(x *trial) {
		x.definedIn("cmd/headgate/internal/handover/outcomes.go", "maxWaiters")
		x.triedIn("cmd/headgate/internal/handover/handover_test.go", "TestAWaiterOverTheLimitTakesThePlaceOfTheOldest")
	},
	"Message between the two processes of an upgrade": func(x *trial) {
		x.definedIn("cmd/headgate/internal/handover/channel.go", "maxMessageBytes")
		x.triedIn("cmd/headgate/internal/handover/handover_test.go", "TestAMessageOverTheLimitIsRefused")
	},
	"Properties file": func(x *trial) {
		x.tryStart("too large", func(n int) string { return strings.Repeat("#", n) })
	},
	"Certificate, key, keystore or truststore file": func(x *trial) {
		certificate := harness.NewAuthority(x).Issue("server")
		x.tryStart("too large", func(n int) string {
			return servingTLS + "\nssl.key.file=" + certificate.KeyFile + "\nssl.cert.file=" + x.padded(certificate.CertPEM, n)
		})
	},
	"Password file": func(x *trial) {
		certificate := harness.NewAuthority(x).Issue("server")
		x.tryStart("too large", func(n int) string {
			return servingTLS + "\nssl.key.file=" + certificate.KeyFile + "\nssl.cert.file=" + certificate.CertFile +
				"\nssl.key.password.file=" + x.padded("unused", n)
		})
	},
	"Users file": func(x *trial) {
		path := filepath.Join(x.TempDir(), "users")
		x.must(handlers.AddUser(path, "alice", "secret"))
		users, err := os.ReadFile(path)
		x.must(err)
		x.tryStart("too large", func(n int) string {
			return "listeners=PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0\nsasl.users.file=" + x.padded(string(users), n)
		})
	},
	"Client id in a log line": func(x *trial) {
		x.serve("deny.apis=DeleteGroups")
		x.capped(func(n int) int {
			c := x.dial()
			c.write(framed(wire.AppendRequest(nil, 1, strings.Repeat("Z", n), &kmsg.DeleteGroupsRequest{})))
			x.must(c.awaitAnswer())
			_, id, _ := strings.Cut(x.server.WaitForLog(c.peer+`"`), `"client_id":"`)
			return strings.Index(id, `"`)
		})
	},
	"Log lines a second about denials and failed logins, for each listener": func(x *trial) {
		x.serve("deny.apis=DeleteGroups")
		c := x.dial()
		x.tryLogRate("denied a request", func() { x.must(c.answered(&kmsg.DeleteGroupsRequest{})) })
	},
	"Head of an HTTP request": func(x *trial) {
		x.serve()
		x.bothSides(func(n int) error {
			const start, end = "GET /healthz HTTP/1.1\r\nHost: localhost\r\nPadding: ", "\r\n\r\n"
			c := x.dialAddress(x.server.HTTP)
			c.write([]byte(start + strings.Repeat("x", n-len(start+end)) + end))
			response, err := http.ReadResponse(bufio.NewReader(c.socket), nil)
			x.must(err)
			if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
				return fmt.Errorf("got Status %d", response.StatusCode)
			}
			return nil
		})
	},
	"Scrapes of `/metrics` at once": func(x *trial) {
		x.definedIn(serverPackage+"http.go", "maxConcurrentScrapes")
		x.triedIn(serverPackage+"http_test.go", "TestScrapesBeyondTheLimitAreRefused")
	},
	"Client software's name and version in a log line": func(x *trial) {
		x.serve()
		x.capped(func(n int) int {
			c := x.dial()
			x.must(c.answered(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: strings.Repeat("Z", n-2), ClientSoftwareVersion: "Z"}))
			c.write(framed([]byte("short")))
			_, software, _ := strings.Cut(x.server.WaitForLog(c.peer+`"`), "the client is ")
			return strings.Index(software, ")")
		})
	},
	"Log lines a second about closed connections": func(x *trial) {
		x.definedIn("reactor/reactor.go", "maxPeerLogLines")
		x.serve()
		x.tryLogRate("too few for a header", func() {
			c := x.dial()
			c.write(framed([]byte("short")))
			if c.awaitAnswer() == nil {
				x.Fatal("a malformed request was answered")
			}
			c.close()
		})
	},
	"Log lines a second about refusals by the control plane": func(x *trial) {
		x.definedIn("handlers/control/access.go", "maxStrangerLinesPerSecond")
		x.serve("control.plane.listener.name=TRIED", behindBalancer)
		stranger := x.dialAs("192.0.2.1", 1)
		x.tryLogRate("refused a control-plane client", func() {
			x.must(stranger.answered(&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker}}}))
		})
	},
	"Log output that waits for its reader": func(x *trial) {
		x.definedIn(serverPackage+"log.go", "maxQueuedLogBytes")
		x.triedIn(serverPackage+"log_test.go", "TestAnUnreadLogDropsWholeLinesAndBlocksNobody")
	},
}

const servingTLS = "listeners=PLAINTEXT://127.0.0.1:0,SSL://127.0.0.1:0"

// padded returns the path of a file that has the text, and then empty lines up to a size.
func (x *trial) padded(text string, size int) string {
	return harness.WriteFile(x, "padded", text+strings.Repeat("\n", size-len(text)))
}

// tryStart starts a server on each side of the limit, with the file that config returns.
// A refusal must name its cause.
func (x *trial) tryStart(cause string, config func(n int) string) {
	x.bothSides(func(n int) error {
		server := harness.Launch(x, harness.Options{Arguments: []string{fmt.Sprint("--memory-limit=", x.budget)}, Config: config(n), WithoutRace: true})
		harness.Eventually(x, "the start to end", func() bool { return !server.Running() || len(server.LogLines(`"serving"`)) > 0 })
		if !server.Running() {
			harness.ExpectText(x, server.Log(), cause)
			return errors.New("the start stops")
		}
		server.WaitForStart()
		x.server = server
		return nil
	})
}

func (x *trial) tryLogRate(line string, cause func()) {
	began := time.Now()
	for range 3 * x.limit {
		cause()
	}
	harness.Eventually(x, "a second's worth of lines", func() bool { return len(x.server.LogLines(line)) >= x.limit })
	x.must(x.server.Reload("")) // Its line follows all that are queued.
	x.withinRate(len(x.server.LogLines(line)), began)
}
