//go:build linux

package load

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/bench/internal/frames"
)

const correlationIDOffset = 8 // after the length, the API key and the version

var errClosed = errors.New("the server closed the connection")

type connection struct {
	generator  *Generator
	index      int32
	descriptor int
	tls        *tls.Conn
	transport  transport

	cutter        frames.Cutter
	correlationID uint32
	intended      time.Duration
	awaiting      bool
	unsent        []byte // of the shared request, or of transport.sealed
	watchesOutput bool
}

// open connects and makes the first exchange on a blocking socket, and only then joins the epoll set.
func (c *connection) open() error {
	config := c.generator.config
	address, err := netip.ParseAddrPort(config.Address)
	if err != nil {
		return err
	}
	c.descriptor, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	timeout := unix.NsecToTimeval(int64(replyTimeout))
	if err := errors.Join(
		unix.SetsockoptInt(c.descriptor, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		unix.Connect(c.descriptor, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}),
		unix.SetsockoptTimeval(c.descriptor, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout),
	); err != nil {
		return err
	}
	if config.TLS != nil {
		c.transport = transport{connection: c, handshaking: true}
		c.tls = tls.Client(&c.transport, config.TLS)
		if err := c.tls.Handshake(); err != nil {
			return err
		}
		c.transport.handshaking = false
	}
	if err := c.watch(unix.EPOLL_CTL_ADD); err != nil {
		return err
	}
	deadline := time.Now().Add(replyTimeout)
	for err = c.send(); err == nil && c.awaiting; {
		if len(c.unsent) > 0 {
			err = c.flush()
			continue
		}
		_, err = c.receive()
		if c.awaiting && time.Now().After(deadline) {
			err = fmt.Errorf("no answer within %s", replyTimeout)
		}
	}
	return errors.Join(err, unix.SetNonblock(c.descriptor, true))
}

func (c *connection) watch(operation int) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: c.index}
	if c.watchesOutput {
		event.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(c.generator.poller, operation, c.descriptor, &event)
}

func (c *connection) send() error {
	c.correlationID++
	c.awaiting = true
	c.unsent = c.generator.config.Request
	if c.tls != nil {
		c.stamp()
		c.transport.sealed = c.transport.sealed[:0]
		if _, err := c.tls.Write(c.unsent); err != nil {
			return err
		}
		c.unsent = c.transport.sealed
	}
	return c.flush()
}

// stamp puts this connection's correlation id in the request, which all connections share to save copying it.
func (c *connection) stamp() {
	binary.BigEndian.PutUint32(c.generator.config.Request[correlationIDOffset:], c.correlationID)
}

func (c *connection) flush() error {
	c.stamp()
	written, err := unix.Write(c.descriptor, c.unsent)
	if err != nil && !wouldBlock(err) {
		return fmt.Errorf("sending: %w", err)
	}
	c.unsent = c.unsent[max(written, 0):]
	if blocked := len(c.unsent) > 0; blocked != c.watchesOutput {
		c.watchesOutput = blocked
		return c.watch(unix.EPOLL_CTL_MOD)
	}
	return nil
}

// receive reads once, and reports whether that completed the response.
func (c *connection) receive() (answered bool, err error) {
	g, wasAwaiting := c.generator, c.awaiting
	count, err := unix.Read(c.descriptor, g.buffer)
	switch {
	case err != nil && wouldBlock(err):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("receiving: %w", err)
	case count == 0:
		return false, errClosed
	case c.tls == nil:
		err = c.check(g.buffer[:count])
	default:
		err = c.decrypt(g.buffer[:count])
	}
	return wasAwaiting && !c.awaiting, err
}

func (c *connection) decrypt(records []byte) error {
	c.transport.received = records
	for {
		count, err := c.tls.Read(c.generator.plaintext)
		if err == nil {
			err = c.check(c.generator.plaintext[:count])
		}
		if wouldBlock(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (c *connection) check(data []byte) error {
	rest, whole := c.cutter.Next(data)
	if !c.awaiting || len(rest) > 0 {
		return errors.New("the server sent bytes that answer no request")
	}
	if !whole {
		return nil
	}
	c.awaiting = false
	return c.generator.config.checkResponse(c.correlationID, binary.BigEndian.Uint32(c.cutter.Head()), c.cutter.Size())
}

func (c *Config) checkResponse(asked, answered uint32, size int) error {
	if answered != asked {
		return fmt.Errorf("request %d was answered with correlation id %d", asked, answered)
	}
	if size != c.ResponseBytes {
		return fmt.Errorf("a response has %d bytes, not %d", size, c.ResponseBytes)
	}
	return nil
}

func wouldBlock(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }

// transport is the connection as crypto/tls sees it: the blocking socket during the handshake, and after it two
// buffers. Running out of input is a temporary error, which crypto/tls survives.
type transport struct {
	net.Conn    // nil; crypto/tls calls only Read and Write here
	connection  *connection
	handshaking bool
	received    []byte // borrowed for one call of decrypt
	sealed      []byte
}

func (t *transport) Read(p []byte) (int, error) {
	for t.handshaking {
		count, err := unix.Read(t.connection.descriptor, p)
		if count == 0 {
			return 0, errClosed
		} else if !errors.Is(err, unix.EINTR) {
			return max(count, 0), err
		}
	}
	if len(t.received) == 0 {
		return 0, unix.EAGAIN
	}
	count := copy(p, t.received)
	t.received = t.received[count:]
	return count, nil
}

func (t *transport) Write(p []byte) (int, error) {
	if t.handshaking {
		count, err := unix.Write(t.connection.descriptor, p)
		return max(count, 0), err
	}
	t.sealed = append(t.sealed, p...)
	return len(p), nil
}
