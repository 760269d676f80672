//go:build linux

package load

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
)

// Visit measures new connections in a closed loop. Each of config.Connections clients connects, shakes hands if there
// is TLS, makes one exchange and leaves, again and again. The meter counts each visit as a request.
func Visit(ctx context.Context, config Config, window meter.Config) (harness.Sample, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	m := meter.New(window, 1)
	recorder := m.Recorder(0)
	var recording sync.Mutex
	var clients sync.WaitGroup
	for range config.Connections {
		clients.Go(func() {
			for began := recorder.Now(); began < recorder.End() && ctx.Err() == nil; began = recorder.Now() {
				if err := visit(config); err != nil {
					fail(err)
					return
				}
				recording.Lock()
				recorder.Complete(began, recorder.Now(), 0, 0)
				recording.Unlock()
			}
		})
	}
	if err := m.Watch(ctx); err != nil {
		fail(err)
	}
	clients.Wait()
	if err := context.Cause(ctx); err != nil {
		return harness.Sample{}, err
	}
	return m.Sample()
}

func visit(config Config) error {
	connection, err := net.DialTimeout("tcp", config.Address, replyTimeout)
	if err != nil {
		return err
	}
	if socket, ok := connection.(*net.TCPConn); ok {
		_ = socket.SetLinger(0) // or ports in TIME_WAIT would slow the next run
	}
	// It sends no close_notify, which would only take time from the CPU that limits the rate.
	defer func(socket net.Conn) { _ = socket.Close() }(connection)
	if config.TLS != nil {
		connection = tls.Client(connection, config.TLS)
	}
	_ = connection.SetDeadline(time.Now().Add(replyTimeout)) // fails only on a closed socket, as the write then does
	if _, err := connection.Write(config.Request); err != nil {
		return fmt.Errorf("sending: %w", err)
	}
	var head [8]byte
	if _, err := io.ReadFull(connection, head[:]); err != nil {
		return fmt.Errorf("receiving: %w", err)
	}
	size, asked := int(binary.BigEndian.Uint32(head[:])), binary.BigEndian.Uint32(config.Request[correlationIDOffset:])
	if err := config.checkResponse(asked, binary.BigEndian.Uint32(head[4:]), size); err != nil {
		return err
	}
	_, err = io.CopyN(io.Discard, connection, int64(size-4))
	return err
}
