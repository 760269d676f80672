package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"
)

// Ports come in blocks from below the kernel's ephemeral range, so no outbound
// connection can take one while its server restarts. They lie above those of
// headgate bench, whose servers know nothing of these blocks' locks.
const (
	firstPort  = 20000
	blockPorts = 128
	blocks     = 99
)

// FreePorts reserves count consecutive loopback ports (at most 128) until the
// test ends, against other test processes too, and returns the first.
func FreePorts(t testing.TB, count int) int {
	t.Helper()
	if count > blockPorts {
		t.Fatalf("cannot reserve %d ports: a block has %d", count, blockPorts)
	}
	directory := filepath.Join(os.TempDir(), fmt.Sprintf("headgate-test-ports-%d", os.Getuid()))
	if err := os.MkdirAll(directory, 0o700); err != nil {
		t.Fatal(err)
	}
	for _, block := range rand.Perm(blocks) {
		first := firstPort + block*blockPorts
		lock, err := lockFile(filepath.Join(directory, strconv.Itoa(first)), unix.LOCK_EX|unix.LOCK_NB)
		if err != nil {
			continue
		}
		if allFree(first, count) {
			t.Cleanup(func() { _ = lock.Close() })
			return first
		}
		_ = lock.Close()
	}
	t.Fatal("no block of ports is free")
	return 0
}

// Loopback returns "127.0.0.1:port".
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// allFree binds without listening. A child forked meanwhile holds a copy of the
// socket until it execs, and a listening copy would keep the server off the port.
func allFree(first, count int) bool {
	for port := first; port < first+count; port++ {
		socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		if err != nil {
			return false
		}
		unix.CloseOnExec(socket)
		if err = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err == nil {
			err = unix.Bind(socket, &unix.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
		}
		_ = unix.Close(socket)
		if err != nil {
			return false
		}
	}
	return true
}

// Listen opens a port that the test may just have closed. A child that was forked meanwhile holds it until it execs.
func Listen(t testing.TB, address string) (listener net.Listener) {
	t.Helper()
	var err error
	Eventually(t, address+" to be free", func() bool {
		listener, err = net.Listen("tcp", address)
		return !errors.Is(err, unix.EADDRINUSE)
	})
	Must(t, err)
	return listener
}

// Dial connects to address, and closes the connection when the test ends.
func Dial(t testing.TB, address string) net.Conn {
	t.Helper()
	connection, err := net.DialTimeout("tcp", address, Patience)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = connection.Close() })
	return connection
}
