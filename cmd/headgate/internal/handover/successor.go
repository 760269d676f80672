package handover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Successor is the new process, as the old one sees it.
type Successor struct {
	Version string // known after Greet

	binary  string
	process *os.Process
	channel *channel
	timeout time.Duration // for each step
	unwatch func() bool
}

// OwnBinary returns the path by which this process was started. Links stay unresolved, since switching one is a way to
// install a release. Call it before the file can have been replaced.
func OwnBinary() (string, error) {
	running, err := os.Executable()
	if err != nil {
		return "", err
	}
	named, err := exec.LookPath(os.Args[0])
	if err == nil {
		named, err = filepath.Abs(named)
	}
	if err == nil && sameFile(named, running) {
		return named, nil
	}
	return running, nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// Start runs the binary with this process's arguments, environment and standard streams. If ctx ends before AwaitServing
// has returned, the step under way fails. After any error from a step, call Abort.
func Start(ctx context.Context, binary string, timeout time.Duration) (*Successor, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }() // The child has its own.
	channel, err := newChannel(ours)
	if err != nil {
		return nil, err
	}
	process, err := os.StartProcess(binary, append([]string{binary}, os.Args[1:]...), &os.ProcAttr{
		Env: append(os.Environ(), channelVariable+"=1"), Files: []*os.File{os.Stdin, os.Stdout, os.Stderr, channelFD: theirs},
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start the new binary: %w", err), channel.conn.Close())
	}
	s := &Successor{binary: binary, process: process, channel: channel, timeout: timeout}
	s.unwatch = context.AfterFunc(ctx, func() { _ = channel.conn.Close() })
	return s, nil
}

func socketPair() (ours, theirs *os.File, err error) {
	syscall.ForkLock.RLock() // macOS cannot make the pair closed on exec in one call.
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	return os.NewFile(uintptr(fds[0]), "successor"), os.NewFile(uintptr(fds[1]), "predecessor"), nil
}

// PID is the new process's id.
func (s *Successor) PID() int { return s.process.Pid }

// Signal sends the new process a signal.
func (s *Successor) Signal(signal os.Signal) error { return s.process.Signal(signal) }

// Greet waits until the new process has read its settings.
func (s *Successor) Greet() error {
	hello, err := s.await(stepHello, "started")
	switch {
	case err != nil:
		return err
	case hello.Protocol != protocol:
		return fmt.Errorf("the new binary hands over by protocol %d, and this one by %d: restart instead", hello.Protocol, protocol)
	case hello.PID != s.PID(): // Abort could not end it.
		return fmt.Errorf("%s started the server as a child: a wrapper must use exec", s.binary)
	}
	s.Version = hello.Version
	return nil
}

// Prepare passes on the sockets, which stay the caller's, and the state. It waits until the new process lacks only its back end.
func (s *Successor) Prepare(sockets []Socket, state json.RawMessage) error {
	for _, socket := range sockets {
		s.send(message{Step: stepSocket, Socket: &socket})
	}
	s.send(message{Step: stepState, Binary: s.binary, Content: state})
	_, err := s.await(stepPrepared, "loaded its files")
	return err
}

// AwaitServing lets the new process open its back end, and waits until it accepts clients.
func (s *Successor) AwaitServing() error {
	s.send(message{Step: stepProceed})
	if _, err := s.await(stepServing, "become ready"); err != nil {
		return err
	}
	if !s.unwatch() {
		return context.Canceled
	}
	return s.channel.conn.SetReadDeadline(time.Time{})
}

// send leaves a failure for the next await to find, which may also find the reason. No later message gets through.
func (s *Successor) send(m message) {
	_ = s.channel.conn.SetWriteDeadline(time.Now().Add(s.timeout))
	if s.channel.send(m) != nil {
		_ = s.channel.conn.CloseWrite()
	}
}

// errExited is completed by Abort.
var errExited = errors.New("the new process ended")

func (s *Successor) await(wanted step, done string) (message, error) {
	_ = s.channel.conn.SetReadDeadline(time.Now().Add(s.timeout)) // It fails only if the receive does.
	m, err := s.channel.receive()
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("the new process had not %s within upgrade.timeout (%v), and was killed", done, s.timeout)
	case hungUp(err):
		err = fmt.Errorf("%w before it had %s", errExited, done)
	case err != nil:
		err = fmt.Errorf("talking to the new process: %w", err)
	case m.Step == stepFailed:
		err = fmt.Errorf("the new process could not start: %s", m.Error)
	case m.Step != wanted:
		err = fmt.Errorf("the new process sent %.32q in place of %q", m.Step, wanted)
	}
	return m, err
}

// Abort kills the new process, and returns once it has let go of everything. It adds what it learns to a step's error.
func (s *Successor) Abort(cause error) error {
	s.unwatch()
	_ = s.process.Kill() // It may have exited.
	state, err := s.process.Wait()
	_ = s.channel.conn.Close()
	if err == nil && errors.Is(cause, errExited) {
		return fmt.Errorf("%w (%v)", cause, state)
	}
	return cause
}

// Report tells the new process what this one has counted. The first report also says that it is now in charge.
func (s *Successor) Report(report json.RawMessage) {
	s.send(message{Step: stepReport, Content: report})
}

// AwaitEnd blocks until the new process has handed over in turn, or has ended without. It leaves the process
// unreaped, so that whoever inherits it from this one, such as systemd, still learns how it ended.
func (s *Successor) AwaitEnd() (superseded bool) {
	for {
		if m, err := s.channel.receive(); err != nil || m.Step == stepSuperseded {
			return err == nil
		}
	}
}
