package network

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// client is one connection. One goroutine may send while another receives.
type client struct {
	net.Conn
	sent, received int32 // correlation ids
}

func dial(t *testing.T, address string) *client {
	t.Helper()
	return &client{Conn: harness.Dial(t, address)}
}

func dialTLS(t *testing.T, address string, config *tls.Config) *client {
	t.Helper()
	config = config.Clone()
	config.ServerName = "localhost"
	return &client{Conn: tls.Client(harness.Dial(t, address), config)}
}

// dialAs poses as a client at source, through a PROXY v1 header.
func dialAs(t *testing.T, address, source string) *client {
	t.Helper()
	c := dial(t, address)
	_, port, _ := net.SplitHostPort(address)
	harness.Must(t, c.write([]byte("PROXY TCP4 "+source+" 127.0.0.1 4321 "+port+"\r\n")))
	return c
}

func (c *client) frame(request kmsg.Request) []byte {
	c.sent++
	frame, at := wire.BeginFrame(nil)
	frame = wire.AppendRequest(frame, c.sent, "network-test", request)
	wire.EndFrame(frame, at)
	return frame
}

func (c *client) write(p []byte) error {
	if err := c.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	_, err := c.Write(p)
	return err
}

func (c *client) send(request kmsg.Request) error { return c.write(c.frame(request)) }

// receive reads the next response, which must answer the oldest request.
func receive[Response kmsg.Response](c *client, request kmsg.Request) (Response, error) {
	response, _ := request.ResponseKind().(Response)
	var size uint32
	if err := errors.Join(c.SetReadDeadline(time.Now().Add(harness.Patience)), binary.Read(c, binary.BigEndian, &size)); err != nil {
		return response, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(c, frame); err != nil {
		return response, err
	}
	id, body, err := wire.ReadResponseHeader(frame, wire.APIKey(request.Key()), request.GetVersion())
	if c.received++; err != nil || id != c.received {
		return response, errors.Join(err, fmt.Errorf("got response %d, want %d", id, c.received))
	}
	return response, wire.Decode(response, body)
}

func ask[Response kmsg.Response](t *testing.T, c *client, request kmsg.Request) Response {
	t.Helper()
	harness.Must(t, c.send(request))
	response, err := receive[Response](c, request)
	harness.Must(t, err)
	return response
}

func pingRequest() kmsg.Request { return &kmsg.ApiVersionsRequest{} }

func (c *client) pong() error {
	_, err := receive[*kmsg.ApiVersionsResponse](c, pingRequest())
	return err
}

func (c *client) ping() error {
	if err := c.send(pingRequest()); err != nil {
		return err
	}
	return c.pong()
}

// wantClosed takes the error of a read or write on a connection that the server should have closed.
func wantClosed(t *testing.T, err error) {
	t.Helper()
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want the connection closed", err)
	}
}

func accepting(address string) bool {
	connection, err := net.DialTimeout("tcp", address, harness.Patience)
	return err == nil && connection.Close() == nil
}

// metadata creates the topics that it names.
func metadata(t *testing.T, c *client, topics ...string) *kmsg.MetadataResponse {
	t.Helper()
	request := &kmsg.MetadataRequest{Version: 4, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{}}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return ask[*kmsg.MetadataResponse](t, c, request)
}

func produceRequest(t *testing.T, topic string, acks int16, value []byte) kmsg.Request {
	t.Helper()
	var builder wire.BatchBuilder
	builder.Add(time.Now().UnixMilli(), nil, value, wire.Headers{})
	batch, err := builder.Finish(wire.Uncompressed)
	harness.Must(t, err)
	return &kmsg.ProduceRequest{Version: 7, Acks: acks, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}}},
	}}
}

// acknowledged reads a Produce response and returns its offset.
func (c *client) acknowledged() (int64, error) {
	response, err := receive[*kmsg.ProduceResponse](c, &kmsg.ProduceRequest{Version: 7})
	if err != nil {
		return 0, err
	}
	partition := response.Topics[0].Partitions[0]
	return partition.BaseOffset, wire.ErrorCode(partition.ErrorCode).Err()
}

func fetchRequest(topic string, wait time.Duration) kmsg.Request {
	return &kmsg.FetchRequest{Version: 4, ReplicaID: -1, MaxWaitMillis: int32(wait.Milliseconds()), MinBytes: 1, MaxBytes: 50 << 20,
		Topics: []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{{PartitionMaxBytes: 50 << 20}}}}}
}

func (c *client) fetched() (kmsg.FetchResponseTopicPartition, error) {
	response, err := receive[*kmsg.FetchResponse](c, fetchRequest("", 0))
	if err != nil {
		return kmsg.FetchResponseTopicPartition{}, err
	}
	partition := response.Topics[0].Partitions[0]
	return partition, wire.ErrorCode(partition.ErrorCode).Err()
}

func waitForMetric(t *testing.T, server *harness.Server, want float64, name string, labels ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint(name, labels, " to be ", want), func() bool { return server.Metric(name, labels...) == want })
}

// backend is a way to run a server. The proxy's cluster is a second server: it
// does not matter here what answers, only that long polls and appends are real.
type backend struct {
	arguments []string
	cluster   *harness.Server // nil for the embedded log
}

// log returns the server that holds the records.
func (b backend) log(server *harness.Server) *harness.Server {
	if b.cluster != nil {
		return b.cluster
	}
	return server
}

func onBothBackends(t *testing.T, test func(*testing.T, backend)) {
	t.Helper()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, backend{})
	})
	t.Run("proxy", func(t *testing.T) {
		t.Parallel()
		cluster := harness.Serve(t, "--socket-request-stall-ms=10m")
		test(t, backend{arguments: []string{"--upstream=1=" + cluster.Address()}, cluster: cluster})
	})
}

func (b backend) start(t *testing.T, config string, arguments ...string) *harness.Server {
	t.Helper()
	server := harness.Start(t, harness.Options{Config: config, Arguments: append(arguments, b.arguments...)})
	server.WaitUntilReady()
	return server
}
