// Package process starts the servers, peers and tools that benchmarks and tests need, and reads what the kernel
// says they cost.
//
// On Linux a child dies with this process, however that ends, and can be pinned to CPUs. Other systems have
// neither: there a child lives until it is stopped, and runs wherever the scheduler puts it.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	pollInterval = 20 * time.Millisecond
	logTailLines = 25 // quoted in an error; enough for a Java stack trace's cause
)

// A Process is a running child whose output goes to a log file. Its methods are safe from any goroutine.
type Process struct {
	command *exec.Cmd
	logPath string
	exited  chan struct{}
}

// Start runs the command on the given CPUs (any, if there are none) and appends its output to logPath.
func Start(command *exec.Cmd, cpus []int, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the child has its own descriptor
	command.Stdout, command.Stderr = log, log
	if err := Spawn(command, cpus); err != nil {
		return nil, err
	}
	p := &Process{command: command, logPath: logPath, exited: make(chan struct{})}
	go func() {
		_ = command.Wait() // the outcome stays in ProcessState
		close(p.exited)
	}()
	return p, nil
}

// PID returns the process's id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Log returns all that was written to the log file.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

// Await calls ready until it returns nil. It fails, quoting the log, if the process or the context ends first.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	return p.AwaitEvery(ctx, pollInterval, ready)
}

// AwaitEvery is Await with a chosen pause between calls.
func (p *Process) AwaitEvery(ctx context.Context, interval time.Duration, ready func() error) error {
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return p.Explain(fmt.Errorf("ended early (%s)", p.command.ProcessState))
		case <-ctx.Done():
			return p.Explain(fmt.Errorf("is not ready (%w): %w", err, ctx.Err()))
		case <-time.After(interval):
		}
	}
}

// Explain adds the program's name and the end of its log to an error.
func (p *Process) Explain(err error) error {
	lines := strings.Split(strings.TrimSpace(p.Log()), "\n")
	tail := strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
	return fmt.Errorf("%s %w\n%s", filepath.Base(p.command.Path), err, tail)
}

// Signal sends a signal to the process.
func (p *Process) Signal(signal os.Signal) error { return p.command.Process.Signal(signal) }

// Stop sends SIGTERM and waits. If the context ends first, it kills the process and says so.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-p.exited:
		return nil
	case <-ctx.Done():
		p.Kill()
		return p.Explain(fmt.Errorf("did not stop and was killed: %w", ctx.Err()))
	}
}

// Kill sends SIGKILL and waits.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // fails only if it has already ended
	<-p.exited
}

// Find returns the path of a program. The error for a missing one says how to install it.
func Find(program, debianPackage string) (string, error) {
	// Debian keeps servers in /usr/sbin, which an ordinary user's PATH lacks.
	for _, name := range []string{program, "/usr/sbin/" + program} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed; on Debian: sudo apt-get install %s", program, debianPackage)
}
