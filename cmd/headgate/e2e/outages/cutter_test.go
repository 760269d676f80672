//go:build interop || soak

package outages

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// A cutter relays connections to a broker, until it is told to lose its responses and to reset them all.
type cutter struct {
	address   string
	swallowed atomic.Pointer[atomic.Int64] // if set, responses are counted there and not passed on

	mutex sync.Mutex
	open  []*net.TCPConn
}

func startCutter(t *testing.T, broker string) *cutter {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	c := &cutter{address: listener.Addr().String()}
	t.Cleanup(func() {
		_ = listener.Close()
		c.cut()
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go c.relay(near.(*net.TCPConn), broker)
		}
	}()
	return c
}

func (c *cutter) relay(near *net.TCPConn, broker string) {
	defer func() { _ = near.Close() }()
	far, err := net.Dial("tcp", broker)
	if err != nil {
		return
	}
	c.mutex.Lock()
	c.open = append(c.open, near)
	c.mutex.Unlock()
	go func() {
		_, _ = io.Copy(far, near)
		_ = far.Close()
	}()
	buffer, broken := make([]byte, 16<<10), false
	for {
		n, err := far.Read(buffer)
		swallowed := c.swallowed.Load()
		switch {
		case err != nil, broken && swallowed == nil:
			return
		case swallowed != nil:
			broken = true
			swallowed.Add(1)
		default:
			_, _ = near.Write(buffer[:n]) // The other direction ends with the same error.
		}
	}
}

func (c *cutter) cut() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, conn := range c.open {
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
	c.open = nil
	c.swallowed.Store(nil)
}
