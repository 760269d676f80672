package upgrade

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// A saboteur stands between the two processes of an upgrade and passes their messages on, until the one at which it
// signals a victim. So the real binary is struck at an exact step, with no hook in it. The saboteur is this test program.

func TestMain(m *testing.M) {
	var err error
	switch os.Args[min(1, len(os.Args)-1)] {
	case "interpose":
		err = interpose(os.Args[2:5], os.Args[5:])
	case "sabotage":
		err = sabotage(os.Args[2], os.Args[3], os.Args[4])
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "saboteur:", err)
		os.Exit(1)
	}
}

func (s *site) installSaboteur(step, victim string, signal syscall.Signal) {
	self, err := os.Executable()
	harness.Must(s.t, err)
	pid := map[string]string{"old": "$PPID", "new": "$$"}[victim]
	s.install(fmt.Sprintf(`exec %q interpose %s %s %d %q "$@"`, self, step, pid, signal, harness.Binary(s.t)))
}

const channelFD = 3

// interpose gives the channel to a saboteur, and becomes the server with a channel to that.
func interpose(plan, server []string) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	unix.CloseOnExec(pair[0])
	unix.CloseOnExec(pair[1])
	files := []uintptr{0, 1, 2, channelFD, uintptr(pair[0])}
	if _, err := syscall.ForkExec(os.Args[0], append([]string{os.Args[0], "sabotage"}, plan...), &syscall.ProcAttr{Files: files}); err != nil {
		return err
	}
	if err := unix.Dup2(pair[1], channelFD); err != nil {
		return err
	}
	return syscall.Exec(server[0], server, os.Environ())
}

func sabotage(step, victim, signal string) error {
	var ends [2]*net.UnixConn
	for i := range ends {
		file := os.NewFile(uintptr(channelFD+i), "channel")
		conn, err := net.FileConn(file)
		if err != nil {
			return err
		}
		ends[i], _ = conn.(*net.UnixConn)
		_ = file.Close()
	}
	pid, _ := strconv.Atoi(victim)
	number, _ := strconv.Atoi(signal)
	strike := sync.OnceFunc(func() { _ = syscall.Kill(pid, syscall.Signal(number)) })
	ended := make(chan struct{})
	for i := range ends {
		go func() {
			pass(ends[i], ends[1-i], step, strike)
			ended <- struct{}{}
		}()
	}
	<-ended
	return nil
}

// pass returns at the end of its input. It strikes in place of passing on the step's message, and drops all that follow.
func pass(from, to *net.UnixConn, step string, strike func()) {
	for struck := false; ; {
		length, rights := make([]byte, 4), make([]byte, unix.CmsgSpace(4))
		_, rightsBytes, _, _, err := from.ReadMsgUnix(length, rights)
		body := make([]byte, binary.BigEndian.Uint32(length))
		if _, bodyErr := io.ReadFull(from, body); err != nil || bodyErr != nil {
			return
		}
		var message struct {
			Step string `json:"step"`
		}
		if json.Unmarshal(body, &message) == nil && message.Step == step {
			strike()
			struck = true
		}
		if !struck {
			_, _, _ = to.WriteMsgUnix(length, rights[:rightsBytes], nil) // The other direction finds that this end has gone.
			_, _ = to.Write(body)
		}
		control, _ := unix.ParseSocketControlMessage(rights[:rightsBytes])
		for i := range control {
			fds, _ := unix.ParseUnixRights(&control[i])
			_ = unix.Close(fds[0])
		}
	}
}
