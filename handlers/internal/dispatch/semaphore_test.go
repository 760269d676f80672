package dispatch_test

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// turnstile serves SyncGroup under a semaphore, all of which the test holds at first.
// A request weighs its generation, and is answered with its own body.
type turnstile struct {
	*testserver.Server
	semaphore *dispatch.Semaphore
	asked     atomic.Int32
}

const turnstileCapacity = 4

func serveTurnstile(t *testing.T) *turnstile {
	s := &turnstile{semaphore: dispatch.NewSemaphore(turnstileCapacity)}
	s.semaphore.TryAcquire(turnstileCapacity)
	table := dispatch.NewTable()
	dispatch.Handle(table, func(*dispatch.Call, *kmsg.HeartbeatRequest) kmsg.Response { return &kmsg.HeartbeatResponse{} })
	table.Raw(wire.SyncGroup, func(call *dispatch.Call) {
		defer s.asked.Add(1)
		var request kmsg.SyncGroupRequest
		if err := wire.Decode(&request, call.Body); err != nil {
			t.Error(err)
		}
		call.Acquire(s.semaphore, int(request.Generation), func(call *dispatch.Call) {
			if request.Group == "panic" {
				panic("on purpose")
			}
			call.Later().Reply(&kmsg.SyncGroupResponse{MemberAssignment: call.Body})
		})
	})
	s.Server = testserver.Start(t, reactor.ListenerConfig{NewSession: table.Sessions(&handlers.Listener{})})
	return s
}

// enqueue sends a request, and returns once it waits.
func (s *turnstile) enqueue(t *testing.T, group string, weight int32) (client *testserver.Client, expectAnswer func()) {
	client, before := s.Dial(t), s.asked.Load()
	request := &kmsg.SyncGroupRequest{Group: group, Generation: weight}
	client.Send(request)
	testserver.Eventually(t, "the request to be handled", func() bool { return s.asked.Load() > before })
	return client, func() {
		t.Helper()
		if body := testserver.Receive(client, &kmsg.SyncGroupResponse{}).MemberAssignment; !bytes.Equal(body, request.AppendTo(nil)) {
			t.Errorf("after its wait, the body of %s is %q", group, body)
		}
	}
}

func TestWaitingRequestsKeepTheirFramesAndHoldNoWorker(t *testing.T) {
	const moreThanTheWorkers = 40
	s := serveTurnstile(t)
	var answers []func()
	for i := range moreThanTheWorkers {
		_, expectAnswer := s.enqueue(t, string(rune('A'+i)), turnstileCapacity)
		answers = append(answers, expectAnswer)
	}
	testserver.Ask[*kmsg.HeartbeatResponse](s.Dial(t), &kmsg.HeartbeatRequest{})
	s.semaphore.Release(turnstileCapacity)
	for _, expectAnswer := range answers {
		expectAnswer()
	}
	testserver.Eventually(t, "all of the semaphore to be free", func() bool { return s.semaphore.TryAcquire(turnstileCapacity) })
	if s.semaphore.TryAcquire(1) {
		t.Error("the semaphore has grown")
	}
}

func TestALightRequestDoesNotOvertakeAHeavyOne(t *testing.T) {
	s := serveTurnstile(t)
	_, expectAnswer := s.enqueue(t, "heavy", turnstileCapacity)
	s.semaphore.Release(1)
	if s.semaphore.TryAcquire(1) {
		t.Fatal("it went first")
	}
	s.semaphore.Release(turnstileCapacity - 1)
	expectAnswer()
}

func TestNeitherAPanicNorAHangUpLosesATurn(t *testing.T) {
	s := serveTurnstile(t)
	panics, _ := s.enqueue(t, "panic", turnstileCapacity)
	leaves, _ := s.enqueue(t, "leaves", turnstileCapacity)
	halfCloses, expectAnswer := s.enqueue(t, "half closes", turnstileCapacity)
	_ = leaves.Close()
	_ = halfCloses.Conn.(*net.TCPConn).CloseWrite()
	s.semaphore.Release(turnstileCapacity)
	panics.ExpectClose()
	expectAnswer()
}
