package proxy

import (
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

const clientID = "test"

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// startProxy starts Headgate before an upstream and waits until it is ready.
func startProxy(t *testing.T, upstream string, arguments ...string) *harness.Server {
	t.Helper()
	server := harness.Serve(t, append([]string{"--upstream", upstream}, arguments...)...)
	server.WaitUntilReady()
	return server
}

// listenOn returns the flag for one listener of the protocol, with ports to spare above it.
func listenOn(t *testing.T, protocol string) string {
	return "--listeners=" + protocol + "://" + harness.Loopback(harness.FreePorts(t, 16))
}

func portOf(address string) int { return int(netip.MustParseAddrPort(address).Port()) }

// nodeAddress is where a node is served when the base has its default.
func nodeAddress(server *harness.Server, node int32) string {
	return harness.Loopback(portOf(server.Address()) + 1 + int(node))
}

func join(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }

func refuses(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err != nil
}

// connection is a client that shows every frame. Any failure fails the test.
type connection struct {
	net.Conn
	t        *testing.T
	lastSent int32
	awaited  []awaited
}

type awaited struct {
	correlationID int32
	request       kmsg.Request
}

func dial(t *testing.T, address string) *connection {
	t.Helper()
	conn := harness.Dial(t, address)
	harness.Must(t, conn.SetDeadline(time.Now().Add(2*harness.Patience)))
	return &connection{Conn: conn, t: t}
}

func dialTLS(t *testing.T, address string, config *tls.Config, serverName string) *connection {
	t.Helper()
	c := dial(t, address)
	config = config.Clone()
	config.ServerName = serverName
	c.Conn = tls.Client(c.Conn, config)
	return c
}

// encode returns a request's bytes, and expects its response unless acks is 0.
func (c *connection) encode(request kmsg.Request) []byte {
	c.lastSent++
	if produce, ok := request.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
		c.awaited = append(c.awaited, awaited{c.lastSent, request})
	}
	return framed(wire.AppendRequest(nil, c.lastSent, clientID, request))
}

func (c *connection) write(data []byte) {
	c.t.Helper()
	_, err := c.Write(data)
	harness.Must(c.t, err)
}

// deliver writes, and waits until the server has read that much.
func (c *connection) deliver(server *harness.Server, data []byte) {
	c.t.Helper()
	goal := server.Metric("headgate_received_bytes_total") + float64(len(data))
	c.write(data)
	harness.Eventually(c.t, "the bytes to be read", func() bool { return server.Metric("headgate_received_bytes_total") >= goal })
}

// send sends the requests in one write.
func (c *connection) send(requests ...kmsg.Request) {
	c.t.Helper()
	var data []byte
	for _, request := range requests {
		data = append(data, c.encode(request)...)
	}
	c.write(data)
}

func (c *connection) frame() []byte {
	c.t.Helper()
	frame, err := readFrame(c)
	harness.Must(c.t, err)
	return frame
}

// decode takes a frame as the response to the oldest request.
func (c *connection) decode(frame []byte) kmsg.Response {
	c.t.Helper()
	oldest := c.awaited[0]
	c.awaited = c.awaited[1:]
	response := oldest.request.ResponseKind()
	correlationID, body, err := wire.ReadResponseHeader(frame, wire.APIKey(response.Key()), response.GetVersion())
	harness.Must(c.t, err)
	equal(c.t, "correlation id", correlationID, oldest.correlationID)
	harness.Must(c.t, response.ReadFrom(body))
	return response
}

func receive[Response kmsg.Response](c *connection) Response {
	c.t.Helper()
	return c.decode(c.frame()).(Response)
}

func ask[Response kmsg.Response](c *connection, request kmsg.Request) Response {
	c.t.Helper()
	c.send(request)
	return receive[Response](c)
}

func metadataRequest() *kmsg.MetadataRequest {
	return &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{}}
}

func (c *connection) metadata() *kmsg.MetadataResponse {
	c.t.Helper()
	return ask[*kmsg.MetadataResponse](c, metadataRequest())
}

// node says which mock broker the connection leads to.
func (c *connection) node() int32 {
	c.t.Helper()
	return c.metadata().ControllerID
}

// brokers returns the addresses that Metadata gives.
func (c *connection) brokers() map[int32]string {
	c.t.Helper()
	addresses := map[int32]string{}
	for _, broker := range c.metadata().Brokers {
		addresses[broker.NodeID] = join(broker.Host, broker.Port)
	}
	return addresses
}

// expectEnd requires that the proxy closes without sending another byte.
func (c *connection) expectEnd() {
	c.t.Helper()
	if n, err := c.Read(make([]byte, 64)); n > 0 || !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		c.t.Fatalf("expected the end of the connection; read %d bytes, error %v", n, err)
	}
}

func (c *connection) closeWrite() {
	c.t.Helper()
	harness.Must(c.t, c.Conn.(interface{ CloseWrite() error }).CloseWrite())
}

func produceRequest(version, acks int16, records []byte) *kmsg.ProduceRequest {
	return &kmsg.ProduceRequest{Version: version, Acks: acks, Topics: []kmsg.ProduceRequestTopic{{
		Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}},
	}}}
}

func fetchRequest() *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version = 17
	return request
}

// fetchResponse has one partition for each set of records.
func fetchResponse(records ...[]byte) *kmsg.FetchResponse {
	response := &kmsg.FetchResponse{Topics: make([]kmsg.FetchResponseTopic, 1)}
	for _, batches := range records {
		partition := kmsg.NewFetchResponseTopicPartition()
		partition.RecordBatches = batches
		response.Topics[0].Partitions = append(response.Topics[0].Partitions, partition)
	}
	return response
}

// noise returns bytes that are the same on every run and in which no shift goes unseen.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}
