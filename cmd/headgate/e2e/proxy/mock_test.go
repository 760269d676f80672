package proxy

import (
	"bufio"
	"crypto/rand"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// mockCluster is a set of scriptable brokers. Like Kafka, each serves one
// request of a connection at a time. Its Metadata names the answering broker as
// the controller, which tells a test where a connection went.
type mockCluster struct {
	t   *testing.T
	tls *tls.Config
	id  string // differs from every other cluster's

	produced atomic.Int64 // Produce requests
	open     atomic.Int64 // connections that have carried a client's request

	mutex      sync.Mutex
	brokers    []*mockBroker
	script     func(*exchange) (handled bool)
	onOpen     func()
	before     func(*exchange)
	scriptsAll bool
}

type mockBroker struct {
	node     int32
	address  netip.AddrPort
	listener net.Listener
	stopped  chan struct{}
}

// exchange is one request at a mock broker.
type exchange struct {
	wire.RequestHeader
	body []byte
	node int32
	conn net.Conn
}

func (e *exchange) encode(response kmsg.Response) []byte {
	response.SetVersion(e.Version)
	return framed(wire.AppendResponse(nil, e.CorrelationID, response))
}

func (e *exchange) reply(response kmsg.Response) { e.write(e.encode(response)) }

// write ignores errors: the test's client sees what did not arrive.
func (e *exchange) write(data []byte) { _, _ = e.conn.Write(data) }

func newMockCluster(t *testing.T, nodes ...int32) *mockCluster {
	return newMockClusterWithTLS(t, nil, nodes...)
}

func newMockClusterWithTLS(t *testing.T, config *tls.Config, nodes ...int32) *mockCluster {
	c := &mockCluster{t: t, tls: config, id: rand.Text()}
	for _, node := range nodes {
		c.add(node, "127.0.0.1:0")
	}
	t.Cleanup(func() {
		for _, broker := range c.live() {
			c.stop(broker.node)
		}
	})
	return c
}

// reservedAddress is one that nothing else takes while nothing listens on it.
func reservedAddress(t *testing.T) string { return harness.Loopback(harness.FreePorts(t, 1)) }

func (c *mockCluster) add(node int32, address string) {
	listener := harness.Listen(c.t, address)
	broker := &mockBroker{node, netip.MustParseAddrPort(listener.Addr().String()), listener, make(chan struct{})}
	c.mutex.Lock()
	c.brokers = append(c.brokers, broker)
	c.mutex.Unlock()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go c.serve(broker, conn)
		}
	}()
}

func (c *mockCluster) stop(node int32) {
	broker := c.broker(node)
	c.mutex.Lock()
	c.brokers = slices.DeleteFunc(c.brokers, func(b *mockBroker) bool { return b == broker })
	c.mutex.Unlock()
	_ = broker.listener.Close()
	close(broker.stopped)
}

func (c *mockCluster) live() []*mockBroker {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.Clone(c.brokers)
}

func (c *mockCluster) broker(node int32) *mockBroker {
	brokers := c.live()
	return brokers[slices.IndexFunc(brokers, func(b *mockBroker) bool { return b.node == node })]
}

func (c *mockCluster) address(node int32) string { return c.broker(node).address.String() }

// handle scripts the answers to clients. Headgate's own requests are not shown.
func (c *mockCluster) handle(script func(*exchange) (handled bool)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.script = script
}

// handleAll is handle for the requests on shared connections, which carry Headgate's client id.
func (c *mockCluster) handleAll(script func(*exchange) (handled bool)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.script, c.scriptsAll = script, true
}

// intercept runs before each request is answered, Headgate's own included.
func (c *mockCluster) intercept(before func(*exchange)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.before = before
}

// freeze has a broker accept connections and answer nothing, as one does after SIGSTOP.
func (c *mockCluster) freeze(node int32) (thaw func()) {
	wait, thaw := newGate(c.t)
	c.intercept(func(e *exchange) {
		if e.node == node {
			wait()
		}
	})
	return thaw
}

// delayConnections runs wait before each new connection is read.
func (c *mockCluster) delayConnections(wait func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.onOpen = wait
}

func (c *mockCluster) serve(broker *mockBroker, socket net.Conn) {
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		select {
		case <-ended:
		case <-broker.stopped:
		}
		_ = socket.Close()
	}()
	c.mutex.Lock()
	onOpen := c.onOpen
	c.mutex.Unlock()
	if onOpen != nil {
		onOpen()
	}
	conn := socket
	if c.tls != nil {
		conn = tls.Server(socket, c.tls)
	}
	counted := false
	defer func() {
		if counted {
			c.open.Add(-1)
		}
	}()
	for reader := bufio.NewReader(conn); ; {
		frame, err := readFrame(reader)
		if err != nil {
			if _, plaintext := err.(tls.RecordHeaderError); plaintext { //nolint:errorlint // tls returns it bare
				_, _ = socket.Write([]byte{21, 3, 3, 0, 2, 2, 80}) // the alert that Java sends
			}
			return
		}
		e := &exchange{node: broker.node, conn: conn}
		e.RequestHeader, e.body, err = wire.ReadRequestHeader(frame)
		if err != nil {
			return
		}
		c.mutex.Lock()
		script, before, scriptsAll := c.script, c.before, c.scriptsAll
		c.mutex.Unlock()
		fromClient := string(e.ClientID) == clientID
		if fromClient && !counted {
			counted = true
			c.open.Add(1)
		}
		if before != nil {
			before(e)
		}
		if !fromClient && !scriptsAll || script == nil || !script(e) {
			c.answer(e)
		}
	}
}

func (c *mockCluster) answer(e *exchange) {
	switch e.Key {
	case wire.APIVersions:
		e.reply(&kmsg.ApiVersionsResponse{ApiKeys: []kmsg.ApiVersionsResponseApiKey{
			{ApiKey: 0, MaxVersion: 13}, {ApiKey: 3, MaxVersion: 13}, {ApiKey: 17, MaxVersion: 1}, {ApiKey: 18, MaxVersion: 4},
			{ApiKey: 22, MaxVersion: 5}, {ApiKey: 71}, {ApiKey: 72},
		}})
	case wire.Metadata:
		e.reply(c.metadata(e.node))
	case wire.SASLHandshake:
		e.reply(&kmsg.SASLHandshakeResponse{ErrorCode: int16(wire.IllegalSASLState)})
	case wire.Produce:
		c.produced.Add(1)
		if acks, _ := wire.ReadProduceAcks(e.body, e.Version); acks != 0 {
			e.reply(&kmsg.ProduceResponse{})
		}
	default:
		e.reply(kmsg.ResponseForKey(int16(e.Key)))
	}
}

func (c *mockCluster) metadata(answering int32) *kmsg.MetadataResponse {
	response := &kmsg.MetadataResponse{ClusterID: &c.id, ControllerID: answering}
	for _, broker := range c.live() {
		response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{
			NodeID: broker.node, Host: broker.address.Addr().String(), Port: int32(broker.address.Port()),
		})
	}
	return response
}

// newGate returns a wait that ends when open is called, or the test ends.
func newGate(t *testing.T) (wait, open func()) {
	opened := make(chan struct{})
	open = sync.OnceFunc(func() { close(opened) })
	t.Cleanup(open)
	return func() { <-opened }, open
}

func framed(frame []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
}

func readFrame(reader io.Reader) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(reader, prefix[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > 100<<20 {
		return nil, io.ErrShortBuffer
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(reader, frame)
	return frame, err
}
