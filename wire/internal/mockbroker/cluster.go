// Package mockbroker is a Kafka cluster on loopback that a test answers by hand. ApiVersions, Metadata and
// InitProducerId are answered for it, unless it asks to script them too.
package mockbroker

import (
	"encoding/binary"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	// Patience is how long a test waits for what must happen.
	Patience = 60 * time.Second
	// quiet is how long it watches for what must not. On a slow machine that proves less, and still never fails wrongly.
	quiet = 60 * time.Millisecond
	// ProducerID is what InitProducerId hands out.
	ProducerID = 77
)

// A Cluster has nodes numbered from zero.
type Cluster struct {
	t        testing.TB
	requests chan *Request
	serving  sync.WaitGroup

	mu        sync.Mutex
	listeners []net.Listener // by node
	sockets   []net.Conn
	accepted  map[int32]int
	received  map[wire.APIKey]int
	scripted  []wire.APIKey
	topics    map[string][]kmsg.MetadataResponseTopicPartition
	reading   chan struct{} // closed while the nodes read
}

// Start starts a cluster that stops when the test ends.
func Start(t testing.TB, nodes int, scripted ...wire.APIKey) *Cluster {
	c := &Cluster{
		t: t, requests: make(chan *Request, 1<<12), listeners: make([]net.Listener, nodes), scripted: scripted,
		accepted: map[int32]int{}, received: map[wire.APIKey]int{}, topics: map[string][]kmsg.MetadataResponseTopicPartition{},
		reading: make(chan struct{}),
	}
	close(c.reading)
	for node := range int32(nodes) {
		c.Move(node)
	}
	t.Cleanup(func() {
		c.mu.Lock()
		for _, listener := range c.listeners {
			_ = listener.Close()
		}
		for _, socket := range c.sockets {
			_ = socket.Close()
		}
		c.listeners = nil
		c.mu.Unlock()
		c.serving.Wait()
	})
	return c
}

// DeadAddress returns a loopback address that refuses connections. It is the dialling end of one, which keeps the
// port from being handed to a listener while the test runs.
func DeadAddress(t testing.TB) string {
	listener := listen(t)
	t.Cleanup(func() { _ = listener.Close() })
	holder, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}).Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = holder.Close() })
	return holder.LocalAddr().String()
}

func listen(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// Move gives a node a new port, and ends the connections to its old one.
func (c *Cluster) Move(node int32) {
	listener := listen(c.t)
	c.mu.Lock()
	defer c.mu.Unlock()
	if old := c.listeners[node]; old != nil {
		_ = old.Close()
		for _, socket := range c.sockets {
			if socket.LocalAddr().String() == old.Addr().String() {
				_ = socket.Close()
			}
		}
	}
	c.listeners[node] = listener
	c.serving.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			c.mu.Lock()
			c.sockets = append(c.sockets, socket)
			c.accepted[node]++
			if c.listeners == nil {
				_ = socket.Close()
			}
			c.mu.Unlock()
			c.serving.Go(func() { c.serve(node, socket) })
		}
	})
}

// Address returns where a node listens.
func (c *Cluster) Address(node int32) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listeners[node].Addr().String()
}

// SetLeaders creates or changes a topic, with one leader for each partition.
func (c *Cluster) SetLeaders(topic string, epoch int32, leaders ...int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.topics[topic] = nil
	for index, leader := range leaders {
		c.topics[topic] = append(c.topics[topic],
			kmsg.MetadataResponseTopicPartition{Partition: int32(index), Leader: leader, LeaderEpoch: epoch})
	}
}

// Accepted counts a node's connections so far.
func (c *Cluster) Accepted(node int32) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.accepted[node]
}

// Received counts the requests of an API so far.
func (c *Cluster) Received(key wire.APIKey) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.received[key]
}

// StopReading makes every node stop after the length of its next request, until resume is called.
func (c *Cluster) StopReading() (resume func()) {
	reading := make(chan struct{})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading = reading
	resume = sync.OnceFunc(func() { close(reading) })
	c.t.Cleanup(resume)
	return resume
}

// Next waits for the next request that the test is to answer.
func (c *Cluster) Next() *Request {
	c.t.Helper()
	select {
	case request := <-c.requests:
		return request
	case <-time.After(Patience):
		c.t.Fatal("no request arrived")
		return nil
	}
}

// ExpectNone fails the test if a request arrives soon.
func (c *Cluster) ExpectNone() {
	c.t.Helper()
	select {
	case request := <-c.requests:
		c.t.Fatalf("node %d got a request that was not due: %+v", request.Node, request.Body)
	case <-time.After(quiet):
	}
}

func (c *Cluster) serve(node int32, socket net.Conn) {
	defer func() { _ = socket.Close() }()
	answers := &answerQueue{socket: socket}
	for {
		var length [4]byte
		if _, err := io.ReadFull(socket, length[:]); err != nil {
			return
		}
		c.mu.Lock()
		reading := c.reading
		c.mu.Unlock()
		<-reading
		frame := make([]byte, binary.BigEndian.Uint32(length[:]))
		if _, err := io.ReadFull(socket, frame); err != nil {
			return
		}
		request, err := decode(frame)
		if err != nil {
			c.t.Errorf("node %d got a malformed request: %v", node, err)
			return
		}
		request.Node, request.answers = node, answers
		if produce, ok := request.Body.(*kmsg.ProduceRequest); !ok || produce.Acks != 0 {
			answers.expect(request)
		}
		if response := c.routineAnswer(request.Body); response != nil {
			request.Reply(response)
		} else {
			c.requests <- request
		}
	}
}

func (c *Cluster) routineAnswer(request kmsg.Request) kmsg.Response {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received[wire.APIKey(request.Key())]++
	if slices.Contains(c.scripted, wire.APIKey(request.Key())) {
		return nil
	}
	switch request := request.(type) {
	case *kmsg.ApiVersionsRequest:
		return Versions(nil)
	case *kmsg.InitProducerIDRequest:
		return &kmsg.InitProducerIDResponse{ProducerID: ProducerID}
	case *kmsg.MetadataRequest:
		response := kmsg.NewPtrMetadataResponse()
		for node, listener := range c.listeners {
			port := int32(listener.Addr().(*net.TCPAddr).Port)
			response.Brokers = append(response.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(node), Host: "127.0.0.1", Port: port})
		}
		for _, asked := range request.Topics {
			topic := kmsg.MetadataResponseTopic{Topic: asked.Topic, TopicID: [16]byte{1}, Partitions: c.topics[*asked.Topic]}
			if topic.Partitions == nil {
				topic.ErrorCode = int16(wire.UnknownTopicOrPartition)
			}
			response.Topics = append(response.Topics, topic)
		}
		return response
	}
	return nil
}

// Versions returns an ApiVersions response that lists the given ranges, or with nil all that kmsg knows.
func Versions(ranges map[wire.APIKey]wire.VersionRange) *kmsg.ApiVersionsResponse {
	if ranges == nil {
		ranges = map[wire.APIKey]wire.VersionRange{}
		for key := wire.APIKey(0); key <= wire.MaxAPIKey; key++ {
			ranges[key] = wire.VersionRange{Max: key.MaxVersion()}
		}
	}
	response := kmsg.NewPtrApiVersionsResponse()
	for _, key := range slices.Sorted(maps.Keys(ranges)) {
		response.ApiKeys = append(response.ApiKeys,
			kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MinVersion: ranges[key].Min, MaxVersion: ranges[key].Max})
	}
	return response
}
