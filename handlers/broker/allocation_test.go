//go:build !race

package broker

import (
	"bytes"
	"encoding/binary"
	"io"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// exchanger returns a function that sends a request and reads its response,
// without allocating.
func exchanger(c *connection, request kmsg.Request) func() {
	frame, at := wire.BeginFrame(nil)
	frame = wire.AppendRequest(frame, 1, "test", request)
	wire.EndFrame(frame, at)
	return frameExchanger(c, frame)
}

func frameExchanger(c *connection, frame []byte) func() {
	reply := make([]byte, 1<<20)
	must(c.t, c.socket.SetDeadline(time.Now().Add(time.Hour)))
	return func() {
		_, err := c.socket.Write(frame)
		if err == nil {
			_, err = io.ReadFull(c.socket, reply[:4])
		}
		if err == nil {
			_, err = io.ReadFull(c.socket, reply[:binary.BigEndian.Uint32(reply)])
		}
		if err != nil {
			c.t.Fatal(err)
		}
	}
}

// The count is of the whole process, so it covers loop, ring, handler and log.
func TestHotPathsDoNotAllocate(t *testing.T) {
	s := startServer(t, onRealDisk(t))
	c := s.dial(t)
	c.createTopic("written", 1)
	c.createTopic("read", 1)
	c.createTopic("larger", 1)
	small, larger := batchOf(t, "a small record"), batchOf(t, string(make([]byte, maxInlineRegionBytes/2)))
	c.produce("read", small)
	c.produce("larger", larger)
	const runs = 200
	for name, request := range map[string]kmsg.Request{
		"Produce with acks=1": produceRequest("written", acksLeader, batchOf(t, "a small record")),
		"Fetch":               longPoll("read", 0),
		"Fetch of 16 KiB":     longPoll("larger", 0),
	} {
		expect(t, "allocations for a "+name, testing.AllocsPerRun(runs, exchanger(c, request)), 0)
	}
	expect(t, "records written", c.listOffset("written", latestOffset).Offset, runs+1)
	expect(t, "bytes read", s.broker.Stats().FetchedBytes, uint64((runs+1)*(len(small)+len(larger))))
}

// A request that has waited is not reused, and neither is its Waker: other goroutines may still hold them.
func TestFetchThatWaitsAllocatesTwice(t *testing.T) {
	s := startServer(t, onRealDisk(t))
	c := s.dial(t)
	c.createTopic("empty", 1)
	request := longPoll("empty", 0)
	request.MaxWaitMillis = 5
	expect(t, "allocations", testing.AllocsPerRun(50, exchanger(c, request)) <= 2, true)
}

func TestFetchInASessionDoesNotAllocate(t *testing.T) {
	c := startServer(t, onRealDisk(t)).dial(t)
	c.createTopic("t", 100)
	c.produce("t", batchOf(t, "a small record"))
	request := c.openSession(fetchRequest("t", make([]int64, 100)...)).next(0, 0)
	frame := wire.AppendRequest(make([]byte, 4), 1, "test", request)
	wire.EndFrame(frame, 0)
	epoch := frame[bytes.Index(frame, binary.BigEndian.AppendUint32(nil, uint32(request.SessionID)))+4:]
	exchange := frameExchanger(c, frame)
	expect(t, "allocations", testing.AllocsPerRun(200, func() {
		exchange()
		binary.BigEndian.PutUint32(epoch, binary.BigEndian.Uint32(epoch)+1)
	}), 0)
	request.SessionEpoch = int32(binary.BigEndian.Uint32(epoch))
	expectCode(t, "every epoch was served", ask[*kmsg.FetchResponse](c, request).ErrorCode, wire.None)
}

func BenchmarkRoundTrip(b *testing.B) {
	c := startServer(b, onRealDisk(b)).dial(b)
	c.createTopic("written", 1)
	c.createTopic("read", 1)
	c.createTopic("wide", 5000)
	batch := batchOf(b, string(make([]byte, 100)))
	c.produce("read", batch)
	for name, request := range map[string]kmsg.Request{
		"produce-acks-1":   produceRequest("written", acksLeader, batch),
		"produce-acks-all": produceRequest("written", acksAll, batch),
		"fetch":            longPoll("read", 0),
		"fetch-wide":       fetchRequest("wide", make([]int64, 5000)...),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			exchange := exchanger(c, request)
			for b.Loop() {
				exchange()
			}
		})
	}
}
