package broker

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// patience is how long a test waits for what should happen at once.
const patience = 60 * time.Second

// server is a Broker on a reactor, on a loopback port.
type server struct {
	config   Config
	disk     *simulated.Disk // nil under onRealDisk
	listener handlers.Listener

	broker  *Broker
	reactor *reactor.Reactor
	address string
	sockets []net.Conn
}

func startServer(t testing.TB, options ...func(*Config)) *server {
	t.Helper()
	s := &server{config: DefaultConfig(), listener: handlers.Listener{Name: "PLAINTEXT"}}
	s.config.Directory, s.config.fileSystem = "data", simulated.NewDisk()
	for _, option := range options {
		if option != nil {
			option(&s.config)
		}
	}
	s.disk, _ = s.config.fileSystem.(*simulated.Disk)
	s.start(t)
	t.Cleanup(func() { must(t, s.stop()) })
	return s
}

func onRealDisk(t testing.TB) func(*Config) {
	directory := t.TempDir()
	return func(config *Config) { config.Directory, config.fileSystem = directory, nil }
}

func (s *server) start(t testing.TB) {
	t.Helper()
	var err error
	s.broker, err = Open(s.config)
	must(t, err)
	config := reactor.DefaultConfig()
	config.Loops, config.Workers = 4, 4
	s.reactor, err = reactor.New(config)
	must(t, err)
	listener, err := s.reactor.NewListener(reactor.ListenerConfig{Name: s.listener.Name, NewSession: s.broker.Sessions(&s.listener)})
	must(t, err)
	port, err := listener.Bind("127.0.0.1:0")
	must(t, err)
	listener.Start()
	s.address = port.Address().String()
}

func (s *server) stop() error {
	if s.broker == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	err := errors.Join(s.reactor.Shutdown(ctx), s.broker.Close())
	s.broker = nil
	return err
}

// restart stops cleanly and starts on the same data, at a new address.
func (s *server) restart(t testing.TB) {
	t.Helper()
	s.hangUp()
	must(t, s.stop())
	s.start(t)
}

// hangUp spares a stop its wait for the clients to leave.
func (s *server) hangUp() {
	for _, socket := range s.sockets {
		_ = socket.Close()
	}
}

// restartOn starts again on what a crash left of the disk.
func (s *server) restartOn(t testing.TB, remains *simulated.Disk) {
	t.Helper()
	s.hangUp()
	_ = s.stop() // the old disk may be failing on purpose
	s.disk, s.config.fileSystem = remains, remains
	s.start(t)
}

// connection speaks to a server without a client library in between.
type connection struct {
	t      testing.TB
	socket net.Conn
	sent   int32
	owed   []sentRequest
}

type sentRequest struct {
	correlationID int32
	response      kmsg.Response // empty, with its version
}

func (s *server) dial(t testing.TB) *connection {
	t.Helper()
	socket, err := net.DialTimeout("tcp", s.address, patience)
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	s.sockets = append(s.sockets, socket)
	return &connection{t: t, socket: socket}
}

// send writes a request in the version that is set on it.
func (c *connection) send(request kmsg.Request) {
	c.t.Helper()
	c.sent++
	frame, at := wire.BeginFrame(nil)
	frame = wire.AppendRequest(frame, c.sent, "test", request)
	wire.EndFrame(frame, at)
	must(c.t, c.socket.SetWriteDeadline(time.Now().Add(patience)))
	_, err := c.socket.Write(frame)
	must(c.t, err)
	if produce, ok := request.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
		c.owed = append(c.owed, sentRequest{c.sent, request.ResponseKind()})
	}
}

func (c *connection) readFrame() ([]byte, error) {
	must(c.t, c.socket.SetReadDeadline(time.Now().Add(patience)))
	var length [4]byte
	if _, err := io.ReadFull(c.socket, length[:]); err != nil {
		return nil, err
	}
	frame := make([]byte, binary.BigEndian.Uint32(length[:]))
	_, err := io.ReadFull(c.socket, frame)
	return frame, err
}

// receive reads the response to the oldest unanswered request.
func receive[Response kmsg.Response](c *connection) Response {
	c.t.Helper()
	frame, err := c.readFrame()
	must(c.t, err)
	owed := c.owed[0]
	c.owed = c.owed[1:]
	correlationID, body, err := wire.ReadResponseHeader(frame, wire.APIKey(owed.response.Key()), owed.response.GetVersion())
	must(c.t, err)
	expect(c.t, "correlation id", correlationID, owed.correlationID)
	must(c.t, wire.Decode(owed.response, body))
	return owed.response.(Response)
}

func ask[Response kmsg.Response](c *connection, request kmsg.Request) Response {
	c.t.Helper()
	c.send(request)
	return receive[Response](c)
}

func (c *connection) expectClosed() {
	c.t.Helper()
	if frame, err := c.readFrame(); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		c.t.Fatalf("the connection should have been closed, but gave %d bytes and error %v", len(frame), err)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func expectCode(t testing.TB, what string, got int16, want wire.ErrorCode) {
	t.Helper()
	expect(t, what, wire.ErrorCode(got), want)
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// servedVersions returns every version of an API that the broker lists.
func servedVersions(key wire.APIKey) []int16 {
	served, _ := dispatch.Served(key)
	var versions []int16
	for version := served.Min; version <= served.Max; version++ {
		versions = append(versions, version)
	}
	return versions
}
