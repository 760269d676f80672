package proxy

import (
	"bytes"
	"crypto/tls"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// writeAside writes while the test reads, as a pipelining client must. A failed
// write shows as a missing response.
func (c *connection) writeAside(pieces ...[]byte) {
	go func() {
		for _, piece := range pieces {
			_, _ = c.Write(piece)
		}
	}()
}

func TestUnacknowledgedProducesAreOwedNothing(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	server := harness.Start(t, harness.Options{Arguments: []string{"--upstream", mock.address(1)}, WithoutRace: true})
	c := dial(t, server.Address())
	c.metadata()
	before := server.ResidentBytes()

	const total = 100_000
	var data []byte
	records := noise(400)
	for i := range total {
		version := []int16{3, 9, 13}[i%3]
		data = append(data, c.encode(produceRequest(version, 0, records))...)
		if i%100 == 99 {
			data = append(data, c.encode(produceRequest(version, 1, records))...)
			data = append(data, c.encode(metadataRequest())...)
		}
	}
	c.writeAside(data)
	for len(c.awaited) > 0 {
		c.decode(c.frame())
	}
	equal(t, "requests at the broker", mock.produced.Load(), total+total/100)
	if grown := server.PeakResidentBytes() - before; grown > int64(len(data))/2 {
		t.Errorf("relaying %d bytes took %d more of memory", len(data), grown)
	}
}

func TestLastRequestsSurviveACloseDuringASlowDial(t *testing.T) {
	t.Parallel()
	authority := harness.NewAuthority(t)
	mock := newMockClusterWithTLS(t, &tls.Config{Certificates: []tls.Certificate{authority.Issue("broker").TLS}}, 1)
	server := startProxy(t, mock.address(1), "--upstream-ssl-ca-file", authority.File, "--upstream-connect-timeout-ms=60s")
	wait, open := newGate(t)
	mock.delayConnections(wait) // holds up the TLS handshake

	burst := slices.Repeat([]kmsg.Request{produceRequest(9, 0, noise(500))}, 50)
	closed, halfClosed := dial(t, server.Address()), dial(t, server.Address())
	closed.send(burst...)
	closed.write([]byte{0, 0, 1}) // and the start of a frame that never ends
	harness.Must(t, closed.Close())
	halfClosed.send(append(burst, produceRequest(9, 1, nil))...)
	halfClosed.closeWrite()
	open()

	receive[*kmsg.ProduceResponse](halfClosed)
	halfClosed.expectEnd()
	harness.Eventually(t, "every whole frame arrives, then the close", func() bool { return mock.produced.Load() == 101 && mock.open.Load() == 0 })
}

func TestHalfClosedClientGetsItsReplies(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	c := dial(t, startProxy(t, mock.address(1)).Address())
	c.send(slices.Repeat([]kmsg.Request{produceRequest(9, 1, noise(100))}, 1000)...)
	c.closeWrite()
	for range 1000 {
		receive[*kmsg.ProduceResponse](c)
	}
	c.expectEnd()
}

func TestBrokerThatClosesIsHeardOutAndNotRetried(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2)
	records := noise(4 << 20)
	mock.handle(func(e *exchange) bool {
		if e.Key == wire.Fetch {
			e.reply(fetchResponse(records))
		} else {
			mock.produced.Add(1)
			_ = e.conn.Close()
		}
		return true
	})
	c := dial(t, startProxy(t, mock.address(1)+","+mock.address(2)).Address())
	c.send(fetchRequest(), produceRequest(9, 1, nil))
	equal(t, "records intact", bytes.Equal(receive[*kmsg.FetchResponse](c).Topics[0].Partitions[0].RecordBatches, records), true)
	c.expectEnd()
	equal(t, "attempts", mock.produced.Load(), 1)
}

func TestDenialWaitsItsTurnAndKeepsTheConnection(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	wait, open := newGate(t)
	mock.handle(func(e *exchange) bool {
		switch e.Key {
		case wire.Fetch:
			wait()
		case wire.DeleteTopics, wire.Produce:
			t.Errorf("the broker got %v", e.Key)
		default:
		}
		return false
	})
	server := startProxy(t, mock.address(1), "--deny-apis=DeleteTopics,Produce")
	deletion := &kmsg.DeleteTopicsRequest{Version: 4, TopicNames: []string{"t"}}
	c := dial(t, server.Address())
	c.send(fetchRequest(), deletion, metadataRequest())
	ask[*kmsg.DeleteTopicsResponse](dial(t, server.Address()), deletion) // time enough for a denial to overtake
	open()

	receive[*kmsg.FetchResponse](c)
	equal(t, "deletion", wire.ErrorCode(receive[*kmsg.DeleteTopicsResponse](c).Topics[0].ErrorCode), wire.TopicAuthorizationFailed)
	receive[*kmsg.MetadataResponse](c)
	produced := ask[*kmsg.ProduceResponse](c, produceRequest(9, 1, noise(2<<20)))
	equal(t, "produce", wire.ErrorCode(produced.Topics[0].Partitions[0].ErrorCode), wire.TopicAuthorizationFailed)
	equal(t, "node", c.node(), 1)
}

func TestStoppingDeliversWhatIsOwed(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	wait, open := newGate(t)
	mock.handle(func(*exchange) bool { wait(); return false })
	server := startProxy(t, mock.address(1))
	c := dial(t, nodeAddress(server, 1))
	c.send(slices.Repeat([]kmsg.Request{produceRequest(9, -1, nil)}, 5)...)
	harness.Eventually(t, "the first reaches the broker", func() bool { return mock.open.Load() == 1 })
	server.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the port closes", func() bool { return refuses(nodeAddress(server, 1)) })
	open()
	for range 5 {
		receive[*kmsg.ProduceResponse](c)
	}
	c.expectEnd()
	harness.Must(t, c.Close())
	equal(t, "exit code", server.Wait(), 0)
}

func TestUnacknowledgedProduceThatCrossesOurCloseIsRelayed(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	server := startProxy(t, mock.address(1))
	c := dial(t, server.Address())
	c.send(produceRequest(9, 0, nil))
	c.metadata()
	server.Signal(syscall.SIGTERM)
	c.expectEnd()
	c.send(produceRequest(9, 0, nil))
	harness.Must(t, c.Close())
	equal(t, "exit code", server.Wait(), 0)
	harness.Eventually(t, "both arrive", func() bool { return mock.produced.Load() == 2 })
}

func TestOutOfOrderResponseIsNeverRelayed(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	mock.handle(func(e *exchange) bool {
		e.CorrelationID++
		return false
	})
	server := startProxy(t, mock.address(1))
	c := dial(t, nodeAddress(server, 1))
	c.send(metadataRequest())
	c.expectEnd()
	server.WaitForLog("broker 1", "answered request 2")
}

// shred cuts data into pieces of very different sizes.
func shred(random *rand.Rand, data []byte) (pieces [][]byte) {
	for len(data) > 0 {
		size := min(len(data), 1+random.IntN(1<<random.IntN(17)))
		pieces, data = append(pieces, data[:size]), data[size:]
	}
	return pieces
}

// Each Fetch returns the records of the Produce before it.
func TestAnyMixOfFramesSurvivesAnyFragmentation(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	host, port := mock.endpoint(1)
	var mutex sync.Mutex
	var stored []byte
	brokerRandom := rand.New(rand.NewPCG(1, 1))
	mock.handle(func(e *exchange) bool {
		mutex.Lock()
		defer mutex.Unlock()
		var response kmsg.Response = mock.metadata(1)
		switch e.Key {
		case wire.Produce:
			request := kmsg.ProduceRequest{Version: e.Version}
			if err := request.ReadFrom(e.body); err != nil {
				t.Error(err)
			}
			stored = request.Topics[0].Partitions[0].Records
			return false
		case wire.Fetch:
			fetched := fetchResponse(stored[:len(stored)/3], nil, stored[len(stored)/3:])
			if brokerRandom.IntN(2) == 0 {
				fetched.Brokers = []kmsg.FetchResponseBroker{{NodeID: 1, Host: host, Port: port}}
			}
			response = fetched
		default:
		}
		for _, piece := range shred(brokerRandom, e.encode(response)) {
			e.write(piece)
		}
		return true
	})
	server := startProxy(t, mock.address(1), "--deny-apis=DeleteTopics", "--upstream-rewrite-max-bytes=4KiB")
	c := dial(t, server.Address())

	random := rand.New(rand.NewPCG(2, 2))
	var data []byte
	var sent [][]byte
	for range 400 {
		records := noise(random.IntN(1 << random.IntN(19)))
		sent = append(sent, records)
		data = append(data, c.encode(produceRequest(int16(3+random.IntN(11)), int16(random.IntN(2)), records))...)
		data = append(data, c.encode(fetchRequest())...)
		if extra := random.IntN(8); extra < 2 {
			data = append(data, c.encode([]kmsg.Request{metadataRequest(), &kmsg.DeleteTopicsRequest{}}[extra])...)
		}
	}
	c.writeAside(shred(random, data)...)
	for len(c.awaited) > 0 {
		switch response := c.decode(c.frame()).(type) {
		case *kmsg.FetchResponse:
			partitions := response.Topics[0].Partitions
			equal(t, "records intact", bytes.Equal(slices.Concat(partitions[0].RecordBatches, partitions[2].RecordBatches), sent[0]), true)
			sent = sent[1:]
			for _, hint := range response.Brokers {
				equal(t, "hint", join(hint.Host, hint.Port), nodeAddress(server, 1))
			}
		case *kmsg.MetadataResponse:
			equal(t, "broker", join(response.Brokers[0].Host, response.Brokers[0].Port), nodeAddress(server, 1))
		}
	}
}
