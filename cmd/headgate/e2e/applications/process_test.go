//go:build interop

package applications

import (
	"bytes"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/bench/kafka"
)

// patience covers a JVM's start and a client's own back-offs on a busy machine. Only a failing test waits that long.
const patience = 2 * time.Minute

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// together runs subtests all at once. They mostly wait for their clients' timers, so t.Parallel's limit of one for
// each CPU would only make them slow.
func together[Case any](t *testing.T, cases map[string]Case, test func(*testing.T, Case)) {
	var running sync.WaitGroup
	for name, each := range cases {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, each) }) })
	}
	running.Wait()
}

type output struct {
	mu      sync.Mutex
	written bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written.String()
}

// A process is a running client, which ends with the test at the latest.
type process struct {
	t              *testing.T
	command        *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
	err            error // set before exited is closed
}

func start(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = &p.stdout, &p.stderr
	if err := (&kafka.Cmd{Cmd: command}).Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		p.err = command.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		<-p.exited // the test's context has killed it
		if text := p.stderr.String(); t.Failed() && text != "" {
			t.Logf("%s ended with:\n%s", p.name(), text[max(0, len(text)-4096):])
		}
	})
	return p
}

func (p *process) name() string {
	words := p.command.Args
	return strings.Join(words[max(0, len(words)-8):], " ")
}

func (p *process) wait() error {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Fatalf("%s did not end", p.name())
	}
	return p.err
}

// stop ignores the exit code, which for a JVM tells of the signal.
func (p *process) stop() {
	p.t.Helper()
	if err := p.command.Process.Signal(syscall.SIGTERM); err != nil {
		p.t.Fatalf("%s: %v", p.name(), err)
	}
	_ = p.wait()
}

// lines returns the whole lines printed so far.
func (p *process) lines() []string {
	lines := strings.Split(p.stdout.String(), "\n")
	return lines[:len(lines)-1]
}

// run runs a command that must succeed.
func run(t *testing.T, command *exec.Cmd, input string) *process {
	t.Helper()
	command.Stdin = strings.NewReader(input)
	p := start(t, command)
	if err := p.wait(); err != nil {
		t.Fatalf("%s: %v\n%s", p.name(), err, &p.stdout)
	}
	return p
}

// wantText ignores how much white space there is, because the tools pad their columns.
func wantText(t *testing.T, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), fragment) {
			t.Fatalf("%q is missing from:\n%s", fragment, text)
		}
	}
}
