package process

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
	"syscall"
)

// Ports come from below the kernel's ephemeral range. One from inside it could be taken by any outbound
// connection while its server is starting or restarting.
const (
	firstPort    = 10000
	portCount    = 10000
	portAttempts = 1000
)

var issuedPorts sync.Map // port → struct{}; never issued twice, since its server may not have bound it yet

// FreeAddress returns a loopback host:port that nothing listens on, for a program that cannot be given port 0.
func FreeAddress() (string, error) { return FreeAddresses(1) }

// FreeAddresses is [FreeAddress] for count ports in a row, and returns the first.
func FreeAddresses(count int) (string, error) {
	var err error
	for range portAttempts {
		first := firstPort + rand.IntN(portCount-count+1)
		if err = issue(first, count); err == nil {
			return loopback(first), nil
		}
	}
	return "", fmt.Errorf("no free port from %d to %d: %w", firstPort, firstPort+portCount-1, err)
}

func issue(first, count int) error {
	for port := first; port < first+count; port++ {
		if _, issued := issuedPorts.LoadOrStore(port, struct{}{}); issued {
			return syscall.EADDRINUSE
		}
		if err := reserve(loopback(port)); err != nil {
			return err
		}
	}
	return nil
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// reserve keeps other processes from choosing the address while its server starts, by leaving a connection in TIME_WAIT
// there. That fails their own call, which binds without SO_REUSEADDR, and lets in a server, which binds with it.
func reserve(address string) (err error) {
	config := net.ListenConfig{Control: func(_, _ string, socket syscall.RawConn) error { return setReuse(socket, 0) }}
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, listener.Close()) }()
	socket, err := listener.(*net.TCPListener).SyscallConn()
	if err == nil {
		err = setReuse(socket, 1) // The connection inherits it.
	}
	if err != nil {
		return err
	}
	client, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	accepted, err := listener.Accept()
	if err == nil {
		err = accepted.Close() // The side that closes first waits.
	}
	return errors.Join(err, client.Close())
}

func setReuse(socket syscall.RawConn, value int) (err error) {
	controlErr := socket.Control(func(fd uintptr) {
		err = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, value)
	})
	return errors.Join(controlErr, err)
}
