package top

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	mathrand "math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/advice"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

// A producer is franz-go on its default settings, which sends a record at a steady pace.
type producer struct {
	delivered, failed atomic.Int64
	stop              func()
}

func startProducer(t *testing.T, address, clientID, topic string, size int, every time.Duration, options ...kgo.Opt) *producer {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(address), kgo.ClientID(clientID))...)
	harness.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	p, stopped := new(producer), make(chan struct{})
	p.stop = sync.OnceFunc(func() { cancel(); client.Close(); <-stopped })
	t.Cleanup(p.stop)
	go func() {
		defer close(stopped)
		// A fleet's producers start at different times.
		for next := time.Now().Add(mathrand.N(every)); ; next = next.Add(every) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Until(next)):
			}
			value := make([]byte, size)
			_, _ = rand.Read(value)
			client.Produce(ctx, &kgo.Record{Topic: topic, Value: value}, func(_ *kgo.Record, err error) {
				if err == nil {
					p.delivered.Add(1)
				} else {
					p.failed.Add(1)
				}
			})
		}
	}()
	return p
}

// greet opens a connection that stays idle after two requests.
func greet(t *testing.T, address, clientID string) net.Conn {
	t.Helper()
	conn := harness.Dial(t, address)
	for range 2 {
		harness.Must(t, askVersions(conn, clientID))
	}
	return conn
}

func askVersions(conn net.Conn, clientID string) error {
	request := kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID)).AppendRequest(nil, &kmsg.ApiVersionsRequest{}, 1)
	var length [4]byte
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	if _, err := conn.Write(request); err != nil {
		return err
	}
	if _, err := io.ReadFull(conn, length[:]); err != nil {
		return err
	}
	_, err := io.CopyN(io.Discard, conn, int64(length[2])<<8|int64(length[3]))
	return err
}

func expectClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	if _, err := conn.Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the connection is open: %v", err)
	}
}

// run expects a command to succeed against the server, and returns its output.
func run(t *testing.T, server *harness.Server, arguments ...string) string {
	t.Helper()
	result := harness.Run(t, append(arguments, "--http", server.HTTP)...)
	if result.ExitCode != 0 || result.Stderr != "" {
		t.Fatalf("%q: %+v", arguments, result)
	}
	return result.Stdout
}

// window is a line of top --json.
type window struct {
	activity.Report
	Advice []advice.Advice
}

func parseWindow(t *testing.T, line string) (w window) {
	t.Helper()
	harness.Must(t, json.Unmarshal([]byte(line), &w))
	return w
}
