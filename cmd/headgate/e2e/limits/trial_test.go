package limits

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// trial is one row under one memory budget.
type trial struct {
	*testing.T
	row
	budget int
	limit  int // what the row allows under that budget

	server  *harness.Server // nil until serve
	backend []string        // the arguments that select the proxy, if it is tried
	// derivedDefault says that "config show" does not print the row's value.
	derivedDefault bool
}

// serve starts the server. The listener TRIED is for a trial that needs TLS, a
// login or a PROXY header; PLAINTEXT stays open to a bystander.
func (x *trial) serve(settings ...string) {
	x.Helper()
	port := harness.FreePorts(x, 12)
	config := append([]string{
		"memory.limit=" + strconv.Itoa(x.budget),
		"listeners=PLAINTEXT://" + harness.Loopback(port) + ",TRIED://" + harness.Loopback(port+5),
		"listener.security.protocol.map=TRIED:PLAINTEXT",
		"sasl.login.timeout.ms=10m", "socket.request.stall.ms=10m",
	}, settings...)
	if x.backend == nil {
		config = append(config, "fsync=never")
	}
	x.server = harness.Start(x, harness.Options{Config: strings.Join(config, "\n"), Arguments: x.backend, WithoutRace: true})
}

// lower gives the row's setting a value that a test can reach, and returns the line for serve.
func (x *trial) lower(limit int) string {
	x.limit = limit
	return x.setting + "=" + strconv.Itoa(limit)
}

func (x *trial) must(err error) {
	x.Helper()
	harness.Must(x, err)
}

func (x *trial) waitForMetric(want int, name string, labels ...string) {
	x.Helper()
	harness.Eventually(x, fmt.Sprint(name, " to be ", want), func() bool { return int(x.server.Metric(name, labels...)) == want })
}

// bothSides expects the limit to be accepted, and one more to get the row's answer.
func (x *trial) bothSides(attempt func(n int) error) {
	x.Helper()
	x.accepted(attempt(x.limit))
	x.refused(attempt(x.limit + 1))
}

func (x *trial) accepted(err error) {
	x.Helper()
	if err != nil {
		x.Fatalf("at the limit of %d: %v", x.limit, err)
	}
}

var answerPattern = regexp.MustCompile(`Closed|closed|Status \d+|The start stops|fails|[A-Z]+(_[A-Z]+)+`)

// refused expects the first answer that the row names. A close must be logged with its peer.
func (x *trial) refused(err error) {
	x.Helper()
	want := answerPattern.FindString(x.beyond)
	if closed := new(closedError); strings.EqualFold(want, "closed") && errors.As(err, &closed) {
		x.Log(x.server.WaitForLog(closed.peer + `"`))
	} else if want == "" || err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(want)) {
		x.Fatalf("beyond the limit of %d: got %v, and the table says: %s", x.limit, err, x.beyond)
	}
}

// capped is for a limit that cuts short: granted returns how much of n it got.
func (x *trial) capped(granted func(n int) int) {
	x.Helper()
	for _, n := range []int{x.limit, x.limit + 1} {
		if got := granted(n); got != x.limit {
			x.Fatalf("got %d of %d, want %d", got, n, x.limit)
		}
	}
}

// withinRate checks a count against a burst of one second's worth and the time
// that has passed. A slow machine only widens what is allowed.
func (x *trial) withinRate(count int, began time.Time) {
	x.Helper()
	if most := x.limit + int(float64(x.limit)*time.Since(began).Seconds()); count < x.limit || count > most {
		x.Fatalf("%d got through, want from %d to %d", count, x.limit, most)
	}
}

func (x *trial) checkDefault() {
	if x.setting == "" || x.derivedDefault {
		return
	}
	shown := harness.Run(x, append([]string{"config", "show", "--memory-limit=" + strconv.Itoa(x.budget)}, x.backend...)...)
	match := regexp.MustCompile(`\s` + regexp.QuoteMeta(x.setting) + `=(.*)`).FindStringSubmatch(shown.Stdout)
	if want := x.under(x.budget); match == nil || parseAmount(x.T, match[1]) != want {
		x.Errorf("the default is %q, want %d\n%s", match, want, shown.Stderr)
	}
}

// checkSurvival expects a new client to be served, and the peak of memory to be within the budget.
func (x *trial) checkSurvival() {
	if x.server == nil {
		return
	}
	harness.Eventually(x, "a bystander to be served", func() bool { // A quota may refuse it at first.
		c := x.dial()
		defer c.close()
		response, err := ask[*kmsg.MetadataResponse](c, &kmsg.MetadataRequest{Version: 4, Topics: []kmsg.MetadataRequestTopic{}})
		return err == nil && len(response.Brokers) == 1
	})
	peak := int(x.server.PeakResidentBytes()) - x.residentCodeBytes()
	if x.Logf("peak memory: %d MiB", peak>>20); peak > x.budget {
		x.Errorf("the peak is over the budget of %d MiB", x.budget>>20)
	}
}

// residentCodeBytes is the program's own file, which the kernel drops before it kills for lack of memory. Only Linux tells.
func (x *trial) residentCodeBytes() int {
	status, _ := os.ReadFile(fmt.Sprint("/proc/", x.server.PID(), "/status"))
	match := regexp.MustCompile(`RssFile:\s*(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0
	}
	return parseAmount(x.T, string(match[1])+"KiB")
}

// triedIn names the test, inside a package, of a limit that no client can see.
func (x *trial) triedIn(file, test string) {
	x.Helper()
	text, err := os.ReadFile(moduleRoot + file)
	if x.must(err); !strings.Contains(string(text), "\nfunc "+test+"(") {
		x.Errorf("%s has no %s", file, test)
	}
}

// definedIn compares the row's value with a constant.
func (x *trial) definedIn(file, name string) {
	x.Helper()
	files := token.NewFileSet()
	parsed, err := parser.ParseFile(files, moduleRoot+file, nil, 0)
	x.must(err)
	for node := range ast.Preorder(parsed) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok {
			continue
		}
		if i := slices.IndexFunc(spec.Names, func(n *ast.Ident) bool { return n.Name == name }); i >= 0 {
			result, err := types.Eval(files, nil, token.NoPos, types.ExprString(spec.Values[i]))
			x.must(err)
			if value, _ := constant.Int64Val(result.Value); int(value) != x.value {
				x.Errorf("%s is %d, and the table says %d", name, value, x.value)
			}
			return
		}
	}
	x.Errorf("%s has no %s", file, name)
}
