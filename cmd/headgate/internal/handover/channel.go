// Package handover lets a server pass its listening sockets and its state to a new process, and has what the two need
// of their surroundings: systemd's notifications and sockets, and a way to tell "headgate upgrade" the outcome.
//
// The processes talk over a socket pair. The old one holds a [Successor], and the new one a [Predecessor]:
//
//	old                                 new
//	starts the binary          ──►      reads its settings
//	                           ◄──      hello
//	socket ..., state          ──►      loads its files, tries its ports
//	                           ◄──      prepared
//	gives up the data directory
//	proceed                    ──►      opens its back end, accepts
//	                           ◄──      serving
//	stops accepting
//	report ...                 ──►      is in charge
//	                           ◄──      superseded, when it has handed over in turn
//
// Until "serving" the old process can kill the new one and carry on. Once the new one has the state, it carries on if the
// old one dies. Different releases speak this to each other, so messages may gain fields but never change their meaning.
package handover

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// protocol is raised for a change that an older release would misread.
	protocol = 1
	// channelVariable tells a process that its descriptor 3 leads to a predecessor. Its name is not that of a setting.
	channelVariable = "_HEADGATE_HANDOVER"
	channelFD       = 3

	lengthBytes = 4
	// maxMessageBytes holds a report of some 100,000 series.
	maxMessageBytes = 64 << 20
)

type step string

const (
	stepHello      step = "hello"
	stepSocket     step = "socket"
	stepState      step = "state"
	stepPrepared   step = "prepared"
	stepProceed    step = "proceed"
	stepServing    step = "serving"
	stepFailed     step = "failed"
	stepReport     step = "report"
	stepSuperseded step = "superseded"
)

type message struct {
	Step     step            `json:"step"`
	Protocol int             `json:"protocol,omitempty"`
	PID      int             `json:"pid,omitempty"`
	Version  string          `json:"version,omitempty"`
	Binary   string          `json:"binary,omitempty"`
	Socket   *Socket         `json:"socket,omitempty"` // its descriptor travels with the message's length
	Content  json.RawMessage `json:"content,omitempty"`
	Error    string          `json:"error,omitempty"`
}

// channel is one end of the socket pair. One goroutine at a time may receive.
type channel struct {
	conn    *net.UnixConn
	sending sync.Mutex
}

// newChannel closes the file.
func newChannel(file *os.File) (*channel, error) {
	defer func() { _ = file.Close() }() // The connection has a duplicate.
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	local, is := conn.(*net.UnixConn)
	if !is {
		return nil, errors.Join(errors.New("it is not a Unix socket"), conn.Close())
	}
	return &channel{conn: local}, nil
}

func (c *channel) send(m message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	length := binary.BigEndian.AppendUint32(nil, uint32(len(body)))
	c.sending.Lock()
	defer c.sending.Unlock()
	if m.Socket == nil {
		_, err = c.conn.Write(length)
	} else {
		err = withDescriptor(m.Socket.File, func(fd int) error {
			_, _, err := c.conn.WriteMsgUnix(length, unix.UnixRights(fd), nil)
			return err
		})
	}
	if err == nil {
		_, err = c.conn.Write(body)
	}
	return err
}

// receive returns a socket's file closed on exec, as package net makes it.
func (c *channel) receive() (m message, err error) {
	length, rights := make([]byte, lengthBytes), make([]byte, unix.CmsgSpace(4))
	n, rightsBytes, _, _, err := c.conn.ReadMsgUnix(length, rights)
	if err == nil {
		_, err = io.ReadFull(c.conn, length[n:])
	}
	if err != nil {
		return m, err
	}
	size := binary.BigEndian.Uint32(length)
	if size > maxMessageBytes {
		return m, fmt.Errorf("a message of %d bytes is over the limit of %d", size, maxMessageBytes)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.conn, body); err != nil {
		return m, err
	}
	if err := json.Unmarshal(body, &m); err != nil || m.Socket == nil {
		return m, err
	}
	if control, _ := unix.ParseSocketControlMessage(rights[:rightsBytes]); len(control) == 1 {
		if fds, _ := unix.ParseUnixRights(&control[0]); len(fds) == 1 {
			m.Socket.File = os.NewFile(uintptr(fds[0]), m.Socket.Address)
			return m, nil
		}
	}
	return m, fmt.Errorf("the socket for %s did not arrive: raise the limit on open files", m.Socket.Address)
}

// hungUp tells the end of the other process from other trouble.
func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE)
}

// withDescriptor avoids File.Fd, which would make a socket block for every process that shares it.
func withDescriptor(holder syscall.Conn, use func(fd int) error) error {
	raw, err := holder.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) { err = use(int(fd)) })
	return errors.Join(controlErr, err)
}
