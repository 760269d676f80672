package proxy

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/goleak"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func framed(frame []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)
}

// cannedBroker answers each request with a ready-made response, and so adds no
// allocations to a count. It hangs up on an API for which it has none.
type cannedBroker map[wire.APIKey][]byte

func (b cannedBroker) Receive(c *reactor.Conn, data []byte) (consumed int) {
	for len(data)-consumed >= 12 {
		size := 4 + int(binary.BigEndian.Uint32(data[consumed:]))
		if len(data)-consumed < size {
			break
		}
		key := wire.APIKey(binary.BigEndian.Uint16(data[consumed+4:]))
		switch response, found := b[key]; {
		case found:
			c.WriteOwned(response)
		case key == wire.Metadata: // a relay asks for the cluster's id, once
			version, correlationID := binary.BigEndian.Uint16(data[consumed+6:]), binary.BigEndian.Uint32(data[consumed+8:])
			c.WriteOwned(framed(wire.AppendResponse(nil, int32(correlationID), &kmsg.MetadataResponse{Version: int16(version)})))
		default:
			c.Close(nil)
		}
		consumed += size
	}
	return consumed
}

func (cannedBroker) Notify(c *reactor.Conn, event reactor.Event) {
	if event == reactor.EndOfInput || event == reactor.Drain {
		c.Close(nil)
	}
}

func (cannedBroker) Closed(*reactor.Conn, error) {}

const cannedCorrelationID = 7

var (
	produceRequest = framed(wire.AppendRequest(nil, cannedCorrelationID, "test", &kmsg.ProduceRequest{Version: 12, Acks: 1}))
	fetchRequest   = framed(wire.AppendRequest(nil, cannedCorrelationID, "test", &kmsg.FetchRequest{Version: 17}))
	canned         = cannedBroker{
		wire.Produce: framed(wire.AppendResponse(nil, cannedCorrelationID, &kmsg.ProduceResponse{
			Version: 12, Topics: []kmsg.ProduceResponseTopic{{Topic: "t", Partitions: make([]kmsg.ProduceResponseTopicPartition, 1)}},
		})),
		wire.Fetch: framed(wire.AppendResponse(nil, cannedCorrelationID, &kmsg.FetchResponse{
			Version: 17, Topics: []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: make([]byte, 100<<10)}}}},
		})),
	}
)

func startReactor(t testing.TB) *reactor.Reactor {
	network, err := reactor.New(reactor.Config{Loops: 4, Workers: 4})
	must(t, err)
	t.Cleanup(func() { must(t, network.Shutdown(context.Background())) })
	return network
}

// startPair returns the addresses of a canned broker and of a proxy before it.
func startPair(t testing.TB) (broker, proxy string) {
	listener, err := startReactor(t).NewListener(reactor.ListenerConfig{
		Name: "broker", NewProtocol: func(*reactor.Conn) reactor.Protocol { return canned },
	})
	must(t, err)
	port, err := listener.Bind("127.0.0.1:0")
	must(t, err)
	listener.Start()

	p, err := New(startReactor(t), Config{Upstream: Upstream{Seeds: []string{port.Address().String()}}})
	must(t, err)
	front, address, err := p.Listen(Listener{
		Kafka: &handlers.Listener{Name: "front", Metrics: handlers.NewMetrics().Listener("front")}, Address: "127.0.0.1:0",
	})
	must(t, err)
	front.Start()
	p.Close() // discovery would allocate; relaying goes on without it
	return port.Address().String(), address.String()
}

func dial(t testing.TB, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(2*time.Minute)))
	return conn
}

func exchange(t testing.TB, conn net.Conn, request, response []byte) {
	if _, err := conn.Write(request); err != nil {
		t.Fatal(err)
	}
	if _, err := io.ReadFull(conn, response); err != nil {
		t.Fatal(err)
	}
}

func TestIdleClientCostsUnderTwoKibibytes(t *testing.T) {
	broker, proxy := startPair(t)
	response := make([]byte, len(canned[wire.Produce]))
	heapPerClient := func(address string, clients int) int64 {
		before := liveHeap()
		for range clients {
			exchange(t, dial(t, address), produceRequest, response)
		}
		return (liveHeap() - before) / int64(clients)
	}
	heapPerClient(proxy, 20) // gives every loop its buffers
	// The test's own sockets and the broker's are in both figures.
	cost := heapPerClient(proxy, 400) - heapPerClient(broker, 400)
	t.Logf("%d bytes for each idle client", cost)
	if cost > 2<<10 {
		t.Fail()
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Whatever a client sends before it leaves, its connection ends and the next is served.
func FuzzClientInput(f *testing.F) {
	f.Add(produceRequest)
	f.Add(append(fetchRequest[:len(fetchRequest):len(fetchRequest)], produceRequest[:9]...))
	f.Add(framed(wire.AppendRequest(nil, 1, "", &kmsg.SASLHandshakeRequest{Mechanism: "GSSAPI"})))
	f.Add(framed(wire.AppendRequest(nil, 1, "", &kmsg.ApiVersionsRequest{Version: 99})))
	_, address := startPair(f)
	f.Fuzz(func(t *testing.T, input []byte) {
		conn := dial(t, address).(*net.TCPConn)
		_, _ = conn.Write(input) // the proxy may hang up first
		_ = conn.CloseWrite()
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Fatal("the connection never ended")
		}
		exchange(t, dial(t, address), produceRequest, make([]byte, len(canned[wire.Produce])))
	})
}
