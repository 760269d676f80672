package client

import (
	"bufio"
	"bytes"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// A target is a topic on some brokers, with the flags that reach them.
type target struct {
	t     *testing.T
	flags []string
}

func at(t *testing.T, brokers, topic string, flags ...string) target {
	return target{t, append([]string{"-b", brokers, "-t", topic}, flags...)}
}

func startFake(t *testing.T, partitions int32, options ...kfake.Opt) (*kfake.Cluster, target) {
	t.Parallel()
	cluster := kfake.MustCluster(append(options, kfake.NumBrokers(2), kfake.SeedTopics(partitions, "t"))...)
	t.Cleanup(cluster.Close)
	return cluster, at(t, cluster.ListenAddrs()[0], "t")
}

func (to target) arguments(command string, flags []string) []string {
	return append(append([]string{command}, to.flags...), flags...)
}

func (to target) run(command, input string, flags ...string) harness.Result {
	return harness.Command{Arguments: to.arguments(command, flags), Stdin: input}.Run(to.t)
}

func (to target) produce(input string, flags ...string) (summary string) {
	to.t.Helper()
	result := to.run("produce", input, flags...)
	if result.ExitCode != 0 || result.Stdout != "" {
		to.t.Fatalf("produce %v: %+v", flags, result)
	}
	return result.Stderr
}

func (to target) consume(flags ...string) string {
	to.t.Helper()
	result := to.run("consume", "", append(flags, "-e")...)
	if result.ExitCode != 0 {
		to.t.Fatalf("consume %v: exit %d: %s", flags, result.ExitCode, result.Stderr)
	}
	return result.Stdout
}

func (to target) expect(want string, flags ...string) {
	to.t.Helper()
	if got := to.consume(flags...); got != want {
		to.t.Errorf("consume %v printed %.300q, want %.300q", flags, got, want)
	}
}

// A running command is one that the test talks to.
type running struct {
	t       *testing.T
	command *exec.Cmd
	input   *os.File
	output  *bufio.Scanner
	stderr  bytes.Buffer
}

func (to target) start(command string, flags ...string) *running {
	t := to.t
	r := &running{t: t, command: exec.CommandContext(patient(t), harness.Binary(t), to.arguments(command, flags)...)}
	stdin, input, err := os.Pipe()
	harness.Must(t, err)
	stdout, err := r.command.StdoutPipe()
	harness.Must(t, err)
	r.command.Stdin, r.command.Stderr, r.input, r.output = stdin, &r.stderr, input, bufio.NewScanner(stdout)
	harness.Must(t, r.command.Start())
	harness.Must(t, stdin.Close())
	t.Cleanup(func() {
		_ = input.Close()
		_ = r.command.Wait() // the test's context has ended it
	})
	return r
}

func (r *running) line() string {
	r.t.Helper()
	if !r.output.Scan() {
		r.t.Fatalf("the output ended: %v: %s", r.command.Wait(), &r.stderr)
	}
	return r.output.Text()
}

// interrupt returns what the command had yet to print, and its exit code.
func (r *running) interrupt() (rest []string, code int) {
	harness.Must(r.t, r.command.Process.Signal(os.Interrupt))
	for r.output.Scan() {
		rest = append(rest, r.output.Text())
	}
	_ = r.command.Wait()
	return rest, r.command.ProcessState.ExitCode()
}

// expectOneLine checks a command that failed with a single line of explanation.
func expectOneLine(t *testing.T, result harness.Result, code int, fragments ...string) {
	t.Helper()
	if result.ExitCode != code || result.Stdout != "" || strings.Count(result.Stderr, "\n") != 1 {
		t.Errorf("got %+v, want exit %d and one line", result, code)
	}
	harness.ExpectText(t, result.Stderr, fragments...)
}
