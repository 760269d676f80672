//go:build interop || soak

package outages

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// A place is where a record is stored.
type place struct {
	partition int32
	offset    int64
}

// A record is what a client has reported of one number.
type record struct {
	acknowledged bool
	told         place // if the library tells
	failure      string
	received     int
}

// A client is a library's running program, with a topic and a group of its own.
type client struct {
	library library
	route   route
	topic   string
	input   io.Writer
	logPath string
	exited  chan struct{}

	mutex   sync.Mutex
	started bool
	records []record // by number
	errors  []string
}

// start runs the program until stop is called, or the test ends.
func (c *client) start(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	command := c.library.command(ctx, c.route.addresses, c.topic, c.route.environment)
	c.logPath, c.exited = filepath.Join(t.TempDir(), "log"), make(chan struct{})
	log, err := os.Create(c.logPath)
	harness.Must(t, err)
	defer func() { _ = log.Close() }() // The child has its own descriptor.
	command.Stderr = log
	c.input, err = command.StdinPipe()
	harness.Must(t, err)
	output, err := command.StdoutPipe()
	harness.Must(t, err)
	harness.Must(t, command.Start())
	go func() {
		defer close(c.exited)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if err := c.note(lines.Text()); err != nil {
				t.Errorf("%v printed %q: %v", c, lines.Text(), err)
			}
		}
		_ = command.Wait() // It ends only by being killed.
	}()
	stop = func() {
		cancel()
		<-c.exited
	}
	t.Cleanup(stop)
	return stop
}

func (c *client) String() string { return fmt.Sprintf("%s (%v)", c.library.name, c.route) }

// note takes a line of the program's output, which doc.go describes.
func (c *client) note(line string) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	event, rest, _ := strings.Cut(line, " ")
	switch event {
	case "started":
		c.started = true
		return nil
	case "error":
		c.errors = append(c.errors, rest)
		return nil
	}
	if event == "received" && strings.HasPrefix(rest, fleetPrefix) {
		return nil
	}
	digits, reason, _ := strings.Cut(rest, " ")
	number, err := strconv.Atoi(digits)
	if err != nil || number < 0 || number >= len(c.records) {
		return fmt.Errorf("record %q was never sent", digits)
	}
	switch event {
	case "acknowledged":
		r := &c.records[number]
		r.acknowledged = true
		if reason != "" {
			_, err = fmt.Sscan(reason, &r.told.partition, &r.told.offset)
		}
	case "failed":
		c.records[number].failure = reason
	case "received":
		c.records[number].received++
	default:
		return fmt.Errorf("%q is no event", event)
	}
	return err
}

func (c *client) hasStarted() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.started
}

// send has the program produce its next record.
func (c *client) send() {
	c.mutex.Lock()
	number := len(c.records)
	c.records = append(c.records, record{})
	c.mutex.Unlock()
	fmt.Fprintln(c.input, number) // If the program has died, whoever waits for it says so.
}

func (c *client) sent() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.records)
}

// since returns the records from a number on.
func (c *client) since(first int) []record {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.records[first:])
}

// takeErrors returns the errors that were reported since it was last called.
func (c *client) takeErrors() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	taken := c.errors
	c.errors = nil
	return taken
}

// flowsSince reports whether, from a number on, enough records in a row to reach every partition have made the whole trip.
func (c *client) flowsSince(first int) bool {
	const enough = 4 * partitions
	inARow := 0
	for _, r := range c.since(first) {
		inARow++
		if !r.acknowledged || r.received == 0 {
			inARow = 0
		}
		if inARow == enough {
			return true
		}
	}
	return false
}

// hasEveryOutcome reports whether each record has been acknowledged or has failed.
func (c *client) hasEveryOutcome() bool {
	return !slices.ContainsFunc(c.since(0), func(r record) bool { return !r.acknowledged && r.failure == "" })
}

func (c *client) running() bool {
	select {
	case <-c.exited:
		return false
	default:
		return true
	}
}

// explain returns the client's last errors and the end of its log.
func (c *client) explain() string {
	const shownErrors = 5
	reported := c.takeErrors()
	return fmt.Sprintf("%q\n%s", reported[max(0, len(reported)-shownErrors):], c.endOfLog())
}

func (c *client) endOfLog() string {
	const shownBytes = 3 << 10
	log, _ := os.ReadFile(c.logPath) // Without it there is less to show.
	return string(log[max(0, len(log)-shownBytes):])
}
