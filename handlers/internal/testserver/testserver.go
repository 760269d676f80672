// Package testserver serves a dispatch table on loopback, for tests, and talks to
// it frame by frame.
package testserver

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// Patience is how long a test waits for anything.
const Patience = 60 * time.Second

// Log collects log lines from any goroutine.
type Log struct {
	mutex sync.Mutex
	text  bytes.Buffer
}

// Write implements io.Writer.
func (l *Log) Write(line []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(line)
}

// Lines returns the lines that contain all the fragments.
func (l *Log) Lines(fragments ...string) (lines []string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for line := range strings.Lines(l.text.String()) {
		matches := true
		for _, fragment := range fragments {
			matches = matches && strings.Contains(line, fragment)
		}
		if matches {
			lines = append(lines, line)
		}
	}
	return lines
}

// Eventually waits until condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Users returns users who share a password, and the path of their file.
func Users(t testing.TB, password string, names ...string) (*handlers.Users, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "users.json")
	for _, name := range names {
		check(t, handlers.AddUser(path, name, password))
	}
	users, err := handlers.LoadUsers(path)
	check(t, err)
	return users, path
}

// Server is a reactor with one listener.
type Server struct {
	Address string
	Log     *Log // the reactor's
}

// Start serves a listener until the test ends.
func Start(t testing.TB, config reactor.ListenerConfig) *Server {
	t.Helper()
	log := new(Log)
	server, err := reactor.New(reactor.Config{Loops: 4, Workers: 8, Logger: slog.New(slog.NewJSONHandler(log, nil))})
	check(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), Patience)
		defer cancel()
		check(t, server.Shutdown(ctx))
	})
	config.Name = "TEST"
	listener, err := server.NewListener(config)
	check(t, err)
	port, err := listener.Bind("127.0.0.1:0")
	check(t, err)
	listener.Start()
	return &Server{Address: port.Address().String(), Log: log}
}

// Client is one connection. Its methods fail the test on any error.
type Client struct {
	net.Conn
	t              testing.TB
	sent, received int32 // correlation ids
}

// Dial connects until the test ends.
func (s *Server) Dial(t testing.TB) *Client {
	t.Helper()
	conn, err := net.Dial("tcp", s.Address)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(Patience)))
	return &Client{Conn: conn, t: t}
}

// SendBytes writes bytes as they are.
func (c *Client) SendBytes(data []byte) {
	c.t.Helper()
	_, err := c.Write(data)
	check(c.t, err)
}

// SendFrame writes a length and a frame.
func (c *Client) SendFrame(frame []byte) {
	c.t.Helper()
	c.SendBytes(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...))
}

// ReceiveFrame reads a length and a frame.
func (c *Client) ReceiveFrame() []byte {
	c.t.Helper()
	var size int32
	check(c.t, binary.Read(c, binary.BigEndian, &size))
	frame := make([]byte, size)
	_, err := io.ReadFull(c, frame)
	check(c.t, err)
	return frame
}

// Send writes a request.
func (c *Client) Send(request kmsg.Request) {
	c.t.Helper()
	c.sent++
	c.SendFrame(wire.AppendRequest(nil, c.sent, "tester", request))
}

// Receive reads the response to the oldest request that has had none.
func Receive[Response kmsg.Response](c *Client, response Response) Response {
	c.t.Helper()
	correlationID, body, err := wire.ReadResponseHeader(c.ReceiveFrame(), wire.APIKey(response.Key()), response.GetVersion())
	check(c.t, errors.Join(err, wire.Decode(response, body)))
	if c.received++; correlationID != c.received {
		c.t.Fatalf("got response %d, want %d", correlationID, c.received)
	}
	return response
}

// Ask sends a request and reads its response.
func Ask[Response kmsg.Response](c *Client, request kmsg.Request) Response {
	c.t.Helper()
	c.Send(request)
	return Receive(c, request.ResponseKind().(Response))
}

// ExpectClose fails unless the server closes without sending another byte.
func (c *Client) ExpectClose() {
	c.t.Helper()
	if n, err := c.Read(make([]byte, 1)); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("want a close, got %d bytes and error %v", n, err)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
