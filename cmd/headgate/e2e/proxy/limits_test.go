package proxy

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

func TestIdleCloseIsSeenByBothSidesAndSparesAWaitingClient(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	open := holdFetches(t, mock)
	server := startProxy(t, mock.address(1), "--connections-max-idle-ms=1000")
	waiting := dial(t, server.Address())
	waiting.send(fetchRequest())
	harness.Eventually(t, "the fetch is parked", func() bool { return mock.open.Load() == 1 })
	idle := dial(t, server.Address())
	idle.metadata()
	idle.expectEnd()
	harness.Must(t, idle.Close())
	harness.Eventually(t, "the broker sees the close", func() bool { return mock.open.Load() == 1 })
	open()
	receive[*kmsg.FetchResponse](waiting)
}

func TestSilentBrokerSeesItsClientLeave(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	mock.handle(func(*exchange) bool { return true })
	c := dial(t, startProxy(t, mock.address(1)).Address())
	c.send(metadataRequest())
	harness.Eventually(t, "the request arrives", func() bool { return mock.open.Load() == 1 })
	harness.Must(t, c.Close())
	harness.Eventually(t, "the broker sees the close", func() bool { return mock.open.Load() == 0 })
}

func TestFalseLengthsCostNoMemoryAndStallsTimeOut(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	server := harness.Start(t, harness.Options{WithoutRace: true, Arguments: []string{
		"--upstream", mock.address(1), "--socket-request-stall-ms=500", "--deny-apis=DeleteTopics",
	}})
	before := server.ResidentBytes()
	whole := framed(wire.AppendRequest(nil, 1, clientID, produceRequest(9, 1, noise(300))))
	denied := framed(wire.AppendRequest(nil, 1, clientID, &kmsg.DeleteTopicsRequest{}))
	binary.BigEndian.PutUint32(denied, 90<<20)
	hugeTag := []byte{0, 0, 0, 9, 0, 0, 0, 1, 0, 0, 1, 0, 0xff, 0xff, 0xff, 0xff, 0x07}

	var clients []*connection
	for _, input := range [][]byte{
		{0xff, 0xff, 0xff, 0xff}, {0x7f, 0xff, 0xff, 0xff}, {0, 0, 0, 0}, {0, 0, 0, 2, 0, 3}, {0, 0},
		framed(hugeTag), append([]byte{5, 0, 0, 0}, hugeTag...), whole[:len(whole)-1], denied,
	} {
		for range 10 {
			c := dial(t, server.Address())
			c.write(input)
			clients = append(clients, c)
		}
	}
	for _, c := range clients {
		c.expectEnd()
	}
	equal(t, "requests at the broker", mock.produced.Load(), 0)
	if grown := server.PeakResidentBytes() - before; grown > 32<<20 {
		t.Errorf("memory grew by %d bytes", grown)
	}
	equal(t, "node", dial(t, server.Address()).node(), 1)
}

func TestLargeRecordsArriveIntact(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	mock.handle(func(e *exchange) bool {
		if e.Key == wire.Produce {
			e.reply(&kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Topic: digest(e.body)}}})
		}
		return e.Key == wire.Produce
	})
	c := dial(t, startProxy(t, mock.address(1)).Address())
	for _, size := range []int{2 << 20, 50 << 20} {
		request := produceRequest(11, 1, noise(size))
		equal(t, "digest", ask[*kmsg.ProduceResponse](c, request).Topics[0].Topic, digest(request.AppendTo(nil)))
	}
}

func digest(data []byte) string { return fmt.Sprint(len(data), crc32.ChecksumIEEE(data)) }

func TestStalledConsumersStayUnderTheMemoryLimit(t *testing.T) {
	t.Parallel()
	t.Run("plaintext", func(t *testing.T) { checkStalledConsumers(t, dial) })
	t.Run("TLS", func(t *testing.T) {
		authority := harness.NewAuthority(t)
		checkStalledConsumers(t, func(t *testing.T, address string) *connection {
			return dialTLS(t, address, authority.ClientConfig(), "localhost")
		}, serveTLS(t, authority.Issue("headgate"))...)
	})
}

func checkStalledConsumers(t *testing.T, dial func(*testing.T, string) *connection, arguments ...string) {
	const consumers, limit = 100, 64 << 20
	records := noise(50 << 20)
	response := fetchResponse(records)
	response.Version = 17
	encoded := framed(wire.AppendResponse(nil, 1, response))
	mock := newMockCluster(t, 1)
	var begun atomic.Int64
	mock.handle(func(e *exchange) bool {
		if e.Key == wire.Fetch {
			begun.Add(1)
			e.write(encoded)
		}
		return e.Key == wire.Fetch
	})
	server := harness.Start(t, harness.Options{WithoutRace: true, Arguments: append(arguments,
		"--upstream", mock.address(1), fmt.Sprint("--memory-limit=", limit), "--socket-request-max-bytes=8MiB",
	)})
	var stalled []*connection
	for range consumers {
		c := dial(t, server.Address())
		c.send(fetchRequest())
		stalled = append(stalled, c)
	}
	harness.Eventually(t, "every response has begun", func() bool { return begun.Load() == consumers })

	// Others work meanwhile, with large responses too, and one that wakes up gets everything.
	other := dial(t, server.Address())
	other.send(fetchRequest())
	for _, c := range []*connection{other, stalled[0]} {
		equal(t, "records intact", bytes.Equal(c.frame(), encoded[4:]), true)
	}
	busy := dial(t, server.Address())
	for range 200 {
		ask[*kmsg.ProduceResponse](busy, produceRequest(11, 1, records[:100<<10]))
	}
	peak := server.PeakResidentBytes()
	t.Logf("peak resident memory: %d MiB", peak>>20)
	if peak > limit {
		t.Errorf("%d bytes is over the limit of %d", peak, limit)
	}
}

func TestHalfStreamedFramesSurviveAChangeOfLoops(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	host, port := mock.endpoint(1)
	records := noise(1 << 20)
	wait, open := newGate(t)
	mock.handle(func(e *exchange) bool {
		switch e.Key {
		case wire.Fetch:
			response := fetchResponse(records, records)
			response.Brokers = []kmsg.FetchResponseBroker{{NodeID: 1, Host: host, Port: port}}
			encoded := e.encode(response)
			e.write(encoded[:len(encoded)/3])
			wait()
			e.write(encoded[len(encoded)/3:])
		case wire.Produce:
			e.reply(&kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Topic: digest(e.body)}}})
		default:
			return false
		}
		return true
	})
	config := func(loops, workers int) string {
		return fmt.Sprintf("upstream=%s\nnum.network.threads=%d\nnum.io.threads=%d\nsocket.request.stall.ms=5m\n", mock.address(1), loops, workers)
	}
	server := harness.Start(t, harness.Options{Config: config(4, 4)})

	// Enough of each that some are on loops that retire.
	type pair struct {
		consumer, producer *connection
		begun, unsent      []byte
	}
	request := produceRequest(11, 1, records)
	var pairs []pair
	var resting []*connection
	for range 6 {
		p := pair{consumer: dial(t, server.Address()), producer: dial(t, server.Address()), begun: make([]byte, 100<<10)}
		p.consumer.send(fetchRequest())
		_, err := io.ReadFull(p.consumer, p.begun)
		harness.Must(t, err)
		encoded := p.producer.encode(request)
		p.producer.write(encoded[:len(encoded)/2])
		p.unsent = encoded[len(encoded)/2:]
		pairs, resting = append(pairs, p), append(resting, dial(t, server.Address()))
	}
	for _, size := range [][2]int{{2, 8}, {8, 2}, {1, 16}} {
		harness.Must(t, server.Reload(config(size[0], size[1])))
		for _, c := range resting {
			equal(t, "node", c.node(), 1)
		}
	}
	open()
	for _, p := range pairs {
		frame, err := readFrame(io.MultiReader(bytes.NewReader(p.begun), p.consumer))
		harness.Must(t, err)
		response := p.consumer.decode(frame).(*kmsg.FetchResponse)
		equal(t, "hints", len(response.Brokers), 0)
		equal(t, "records intact", bytes.Equal(response.Topics[0].Partitions[1].RecordBatches, records), true)
		p.producer.write(p.unsent)
		equal(t, "digest", receive[*kmsg.ProduceResponse](p.producer).Topics[0].Topic, digest(request.AppendTo(nil)))
		equal(t, "still connected", p.consumer.node()+p.producer.node(), 2)
	}
}

func TestDeepPipelineIsHeldBackNotDropped(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	server := startProxy(t, mock.address(1))
	c := dial(t, server.Address())
	const total = 5000
	var data []byte
	for range total {
		data = append(data, c.encode(produceRequest(11, 1, nil))...)
	}
	c.writeAside(data)
	for range total {
		receive[*kmsg.ProduceResponse](c)
	}
	equal(t, "counted", server.Metric("headgate_requests_total", `api="Produce"`), total)
}

// holdFetches makes the mock keep each Fetch unanswered until open is called.
func holdFetches(t *testing.T, mock *mockCluster) func() {
	wait, open := newGate(t)
	mock.handle(func(e *exchange) bool {
		if e.Key == wire.Fetch {
			wait()
		}
		return false
	})
	return open
}
