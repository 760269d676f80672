package client

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func TestRequestGoesOutWithoutAnyPoll(t *testing.T) {
	brokers, c := start(t, ConnConfig{ClientID: "me"})
	c.Send(0, numbered(1))
	if id := string(expectNumber(t, brokers, 1).Header.ClientID); id != "me" {
		t.Errorf("the client id is %q", id)
	}
}

func TestRequestBehindAFullWindowGoesOutWithoutAnyPoll(t *testing.T) {
	brokers, c := start(t, ConnConfig{MaxInFlight: 2})
	futures := []*Future{c.Send(0, numbered(0)), c.Send(0, numbered(1)), c.Send(0, numbered(2))}
	first, second := expectNumber(t, brokers, 0), expectNumber(t, brokers, 1)
	brokers.ExpectNone()
	echo(first)
	third := expectNumber(t, brokers, 2)
	echo(second)
	echo(third)
	for number, f := range futures {
		expectEcho(t, f, number)
	}
}

func TestFullNodeHoldsUpNoOtherAndCostsNoWakeUps(t *testing.T) {
	brokers := mockbroker.Start(t, 2)
	c := connect(t, Config{ConnConfig: ConnConfig{MaxInFlight: 1, RequestTimeout: time.Hour, UnsentTimeout: time.Hour}}, brokers.Address(0))
	c.Send(0, numbered(1))
	c.Send(0, numbered(2))
	expectNumber(t, brokers, 1)
	other := c.Send(1, numbered(3))
	echo(expectNumber(t, brokers, 3))
	expectEcho(t, other, 3)
	// The soonest that the full node's timer may be due is the connect timeout, set long before.
	if sleep := onLoop(t, c, func() time.Duration { return c.cluster.nodes[0].timerDue.Sub(c.cluster.nodes[0].lastDial) }); sleep < mockbroker.Patience {
		t.Errorf("the full node wakes %v after its dial", sleep)
	}
}

func bulky(size int) *kmsg.ProduceRequest {
	partitions := []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, size)}}
	return &kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{Partitions: partitions}}}
}

func TestOneRequestIsWrittenAtATime(t *testing.T) {
	brokers, c := start(t, ConnConfig{})
	warm := c.Send(0, numbered(0))
	echo(brokers.Next())
	expectEcho(t, warm, 0)

	resume := brokers.StopReading()
	silent := c.Send(0, bulky(48<<20)) // more than the kernel's buffers hold
	c.Send(0, numbered(1))
	if unsent := onLoop(t, c, func() int { return c.cluster.nodes[0].unsent.size }); unsent != 1 {
		t.Errorf("%d requests wait behind the one being written, want 1", unsent)
	}
	if err := c.Poll(0, nil); err != nil || silent.Done() {
		t.Errorf("acks=0 was done before it was written; Poll returned %v", err)
	}
	resume()
	brokers.Next()
	expectNumber(t, brokers, 1)
	if response, err := resultOf(t, silent); response != nil || err != nil {
		t.Errorf("acks=0 ended with %v, %v", response, err)
	}
}

func TestUnsentQueueIsBounded(t *testing.T) {
	brokers, c := start(t, ConnConfig{MaxInFlight: 1, MaxUnsent: 2})
	c.Send(0, numbered(0))
	expectNumber(t, brokers, 0)
	c.Send(0, numbered(1))
	c.Send(0, numbered(2))
	_, err := c.Do(patient(t), 0, numbered(3))
	expectError(t, err, ErrQueueFull, "the limit is 2")
	expectFailure(t, c.Send(0, numbered(4)), ErrQueueFull, "await a response or a Poll")
}

func TestEmptyQueuesAreDropped(t *testing.T) {
	brokers, c := start(t, ConnConfig{})
	var last *Future
	for number := range 200 {
		last = c.Send(0, numbered(number))
	}
	for number := range 200 {
		echo(expectNumber(t, brokers, number))
	}
	expectEcho(t, last, 199)
	expectFailure(t, c.Send(9, numbered(0)), ErrUnknownNode, "node 9")
	nodes, slots := 0, 0
	onLoop(t, c, func() bool {
		nodes, slots = len(c.cluster.nodes), max(len(c.cluster.nodes[0].unsent.slots), len(c.cluster.nodes[0].socket.inFlight.slots))
		return true
	})
	if nodes != 1 || slots > keptQueueSlots || len(c.futures) != 0 {
		t.Errorf("left over: %d nodes, %d slots, futures %v", nodes, slots, c.futures)
	}
}

func TestConcurrentCallersEachGetTheirOwnResponse(t *testing.T) {
	const callers, each = 8, 50
	brokers, c := start(t, ConnConfig{MaxInFlight: 3})
	ctx := patient(t)
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			for number := caller * each; number < (caller+1)*each; number++ {
				response, err := c.Do(ctx, 0, numbered(number))
				if err != nil || int(response.(*kmsg.HeartbeatResponse).ErrorCode) != number {
					t.Errorf("request %d got %+v, %v", number, response, err)
				}
			}
		})
	}
	for range callers * each {
		echo(brokers.Next())
	}
	group.Wait()
	if accepted := brokers.Accepted(0); accepted != 1 {
		t.Errorf("the broker was dialled %d times", accepted)
	}
}

func TestResponseMayArriveAByteAtATime(t *testing.T) {
	brokers, c := start(t, ConnConfig{})
	f := c.Send(0, numbered(5))
	request := brokers.Next()
	for _, b := range request.Frame(&kmsg.HeartbeatResponse{ErrorCode: 5}) {
		request.Write([]byte{b})
		onLoop(t, c, func() bool { return true })
	}
	expectEcho(t, f, 5)
}

func TestCancelledRequestIsNeverWritten(t *testing.T) {
	brokers, c := start(t, ConnConfig{MaxInFlight: 1})
	c.Send(0, numbered(1))
	first := brokers.Next()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := c.Do(ctx, 0, numbered(2))
	expectError(t, err, context.DeadlineExceeded, "")
	c.Send(0, numbered(3))
	echo(first)
	expectNumber(t, brokers, 3)
}

func TestThrottleTimeIsHonoured(t *testing.T) {
	const throttle = 150 * time.Millisecond
	brokers, c := start(t, ConnConfig{MaxInFlight: 1})
	c.Send(0, numbered(1))
	c.Send(0, numbered(2))
	first := brokers.Next()
	began := time.Now()
	first.Reply(&kmsg.HeartbeatResponse{ThrottleMillis: int32(throttle.Milliseconds())})
	expectNumber(t, brokers, 2)
	if waited := time.Since(began); waited < throttle {
		t.Errorf("the next request came after %v", waited)
	}
}
