//go:build linux

package load

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
)

const responseBytes = 20

// serve answers each request properly, and then lets tamper change the answer to a connection's third one. The first
// opens it, and the second lets something complete before a stall.
func serve(t *testing.T, tamper func(response []byte) []byte) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	answer := func(connection net.Conn) {
		defer func() { _ = connection.Close() }()
		for count, start := 1, make([]byte, 12); ; count++ {
			_, err := io.ReadFull(connection, start)
			if err == nil {
				_, err = io.CopyN(io.Discard, connection, int64(binary.BigEndian.Uint32(start))-8)
			}
			response := append([]byte{0, 0, 0, responseBytes}, start[8:]...)
			if response = append(response, make([]byte, responseBytes-4)...); count == 3 {
				response = tamper(response)
			}
			if err != nil || response == nil {
				return
			}
			_, _ = connection.Write(response) // the next read fails too
		}
	}
	go func() {
		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			go answer(connection)
		}
	}()
	return listener.Addr().String()
}

func run(t *testing.T, address string, recordBytes int, config meter.Config) (harness.Sample, error) {
	generator, err := Open(t.Context(), Config{Address: address, Connections: 2, Request: canned.ProduceRequest(recordBytes), ResponseBytes: responseBytes})
	if err != nil {
		t.Fatal(err)
	}
	defer generator.Close()
	return generator.Run(t.Context(), config)
}

func TestWrongAnswerFailsTheRun(t *testing.T) {
	for want, tamper := range map[string]func([]byte) []byte{
		"correlation id 9":  func(response []byte) []byte { response[7] = 9; return response },
		"has 21 bytes":      func(response []byte) []byte { response[3]++; return append(response, 0) },
		"answer no request": func(response []byte) []byte { return append(response, response...) },
		"closed":            func([]byte) []byte { return nil },
	} {
		// The requests are larger than a socket's buffers, so they also take several writes.
		if _, err := run(t, serve(t, tamper), 8<<20, meter.Config{Duration: time.Minute}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStallIsChargedToEveryRequestThatFellDue(t *testing.T) {
	const window = time.Second
	stalls := make(chan time.Duration, 2)
	stalls <- window / 2
	stalls <- window / 2
	address := serve(t, func(response []byte) []byte {
		time.Sleep(<-stalls)
		return response
	})
	sample, err := run(t, address, 1, meter.Config{Duration: window, Rate: 200})
	if err != nil {
		t.Fatal(err)
	}
	// Only two requests were in flight during the stall, but a hundred fell due.
	if count, p90 := sample.Latency.TotalCount(), time.Duration(sample.Latency.ValueAtPercentile(90)); count != 200 || p90 < window/4 {
		t.Errorf("%d latencies with a p90 of %s", count, p90)
	}
}
