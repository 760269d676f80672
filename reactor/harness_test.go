package reactor

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// patience only ends a test that has already failed.
const patience = 60 * time.Second

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) // ants starts a default pool when imported
}

type logBuffer struct {
	mu    sync.Mutex
	lines bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lines.String()
}

type testServer struct {
	*Reactor
	t        *testing.T
	log      *logBuffer
	listener *Listener
	address  string
}

// serve starts a reactor with one listener. When the test ends, it must stop cleanly and owe its pools nothing.
func serve(t *testing.T, config Config, listenerConfig ListenerConfig) *testServer {
	t.Helper()
	s := &testServer{t: t, log: new(logBuffer)}
	if config.Loops == 0 {
		config.Loops = 4
	}
	if config.Workers == 0 {
		config.Workers = 4
	}
	config.Logger = slog.New(slog.NewJSONHandler(s.log, nil))
	var err error
	s.Reactor, err = New(config)
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := s.Shutdown(ctx); err != nil {
			t.Errorf("Shutdown: %v", err)
		}
		if stats := s.Stats(); stats.RequestMemory.Used != 0 || stats.ResponseMemory.Used != 0 || stats.RequestMemory.Waiting != 0 || stats.TLSMemory.Used != 0 {
			t.Errorf("memory was not returned: %+v, %+v, %+v", stats.RequestMemory, stats.ResponseMemory, stats.TLSMemory)
		}
		if t.Failed() {
			t.Log(s.log.String())
		}
	})
	s.listener, s.address = s.listen(listenerConfig)
	return s
}

func (s *testServer) listen(config ListenerConfig) (*Listener, string) {
	s.t.Helper()
	listener, err := s.NewListener(config)
	must(s.t, err)
	port, err := listener.Bind("127.0.0.1:0")
	must(s.t, err)
	listener.Start()
	return listener, port.Address().String()
}

func handle(handler func(*Request)) ListenerConfig {
	return ListenerConfig{Name: "TEST", NewSession: Stateless(handler)}
}

func echo(r *Request) { r.Reply(append(r.Buffer(), r.Frame()...)) }

func (s *testServer) counts() ListenerStats { return s.listener.stats() }

func (s *testServer) awaitLog(text string) {
	s.t.Helper()
	eventually(s.t, "a log line with "+text, func() bool { return strings.Contains(s.log.String(), text) })
}

func (s *testServer) awaitConnections(count int) {
	s.t.Helper()
	eventually(s.t, "the number of connections", func() bool { return s.counts().Connections == count })
}

func (s *testServer) awaitReceived(bytes int) {
	s.t.Helper()
	eventually(s.t, "the server to read", func() bool { return s.counts().BytesReceived >= int64(bytes) })
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("gave up waiting on a channel")
		panic("unreachable")
	}
}

type testClient struct {
	net.Conn
	t   *testing.T
	tcp *net.TCPConn
}

func (s *testServer) connect() *testClient { return connect(s.t, s.address) }

func connect(t *testing.T, address string) *testClient {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return &testClient{Conn: conn, t: t, tcp: conn.(*net.TCPConn)}
}

func frames(bodies ...string) []byte {
	var out []byte
	for _, body := range bodies {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(body))), body...)
	}
	return out
}

func noise(seed uint64, size int) string {
	p := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(p)
	return string(p)
}

func readFrame(from io.Reader) (string, error) {
	var prefix [prefixBytes]byte
	if _, err := io.ReadFull(from, prefix[:]); err != nil {
		return "", err
	}
	body := make([]byte, binary.BigEndian.Uint32(prefix[:]))
	_, err := io.ReadFull(from, body)
	return string(body), err
}

func (c *testClient) write(p []byte) {
	c.t.Helper()
	_, err := c.Write(p)
	must(c.t, err)
}

func (c *testClient) send(bodies ...string) {
	c.t.Helper()
	c.write(frames(bodies...))
}

// check is expect for any goroutine.
func (c *testClient) check(bodies ...string) bool {
	c.t.Helper()
	for i, want := range bodies {
		if got, err := readFrame(c); err != nil || got != want {
			c.t.Errorf("reply %d is %.20q (%d bytes, error %v), want %.20q (%d bytes)", i, got, len(got), err, want, len(want))
			return false
		}
	}
	return true
}

func (c *testClient) expect(bodies ...string) {
	c.t.Helper()
	if !c.check(bodies...) {
		c.t.FailNow()
	}
}

func (c *testClient) roundTrip(body string) {
	c.t.Helper()
	c.send(body)
	c.expect(body)
}

// exchange sends frames of seeded sizes while it checks their echoes. It is for any goroutine.
func (c *testClient) exchange(seed uint64, count, maxSize int) bool {
	random := rand.New(rand.NewPCG(seed, 0))
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = noise(seed*1000+uint64(i), 1+random.IntN(max(maxSize>>random.IntN(12), 1)))
	}
	written := make(chan error, 1)
	go func() {
		_, err := c.Write(frames(bodies...))
		written <- err
	}()
	return c.check(bodies...) && <-written == nil
}

// expectEnd wants FIN, with nothing before it.
func (c *testClient) expectEnd() {
	c.t.Helper()
	if rest, err := io.ReadAll(c); err != nil || len(rest) > 0 {
		c.t.Fatalf("got %.20q and error %v, want a clean end", rest, err)
	}
	_ = c.Close()
}

// expectCut wants FIN or a reset.
func (c *testClient) expectCut() {
	c.t.Helper()
	if rest, err := io.ReadAll(c); err != nil && !errors.Is(err, syscall.ECONNRESET) || len(rest) > 0 {
		c.t.Fatalf("got %.20q and error %v, want the connection closed", rest, err)
	}
}

func (c *testClient) reset() {
	must(c.t, c.tcp.SetLinger(0))
	must(c.t, c.tcp.Close())
}

// flood writes p again and again, until the socket has taken nothing for a while.
func (c *testClient) flood(p []byte) (written int) {
	c.t.Helper()
	const limit = 256 << 20
	for written < limit {
		must(c.t, c.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
		n, _ := c.Write(p[written%len(p):])
		if written += n; n == 0 {
			return written
		}
	}
	c.t.Fatalf("the server took %d bytes and never pushed back", written)
	return written
}

// watchPeak samples a value until the function returned is called, which gives the highest.
func watchPeak(sample func() int64) func() int64 {
	stop, result := make(chan struct{}), make(chan int64)
	go func() {
		for peak := int64(0); ; {
			peak = max(peak, sample())
			select {
			case <-stop:
				result <- peak
				return
			case <-time.After(200 * time.Microsecond):
			}
		}
	}()
	return func() int64 {
		close(stop)
		return <-result
	}
}

// parked collects requests that a handler has left for the test to end.
func parked(allowNext bool) (ListenerConfig, chan *Request) {
	requests := make(chan *Request, 1024)
	return handle(func(r *Request) {
		if !strings.HasPrefix(string(r.Frame()), "park") {
			echo(r)
			return
		}
		if allowNext {
			r.AllowNext()
		}
		requests <- r
	}), requests
}
