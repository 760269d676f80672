package producer

import (
	"context"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func TestDefaultIsIdempotentWithAcksAll(t *testing.T) {
	r := newRig(t, Config{}, 0)
	r.send(0, "a")
	request := r.expect("n0 p0 e0 s0 a").Body.(*kmsg.ProduceRequest)
	if id := wire.Batch(request.Topics[0].Partitions[0].Records).ProducerID(); request.Acks != -1 || id != mockbroker.ProducerID {
		t.Errorf("acks is %d and the producer id %d", request.Acks, id)
	}
}

// A broker takes any sequence number from a producer that it does not know. If it refused the first batch and took
// the second, their order would be lost.
func TestFirstBatchTravelsAlone(t *testing.T) {
	r := newRig(t, Config{}, 0)
	r.send(0, "a")
	first := r.expect("n0 p0 e0 s0 a")
	r.send(0, "b", "c")
	r.brokers.ExpectNone()
	answer(first, 0)
	r.expect("n0 p0 e0 s1 b,c")
}

func TestAtMostFiveBatchesAreInFlight(t *testing.T) {
	r, a, _, _ := pipelined(t, Config{})
	r.send(0, "d")
	r.expect("n0 p0 e0 s4 d")
	r.send(0, "e")
	r.expect("n0 p0 e0 s5 e")
	r.send(0, "f", "g")
	r.brokers.ExpectNone()
	answer(a, 1)
	r.expect("n0 p0 e0 s6 f,g")
}

func TestRetryGoesToTheNewLeaderInOrderOnceAllHaveComeBack(t *testing.T) {
	r, a, b, c := pipelined(t, Config{})
	r.brokers.SetLeaders("t", 1, 1)
	answer(a, -1, wire.NotLeaderOrFollower)
	answer(b, -1, wire.OutOfOrderSequenceNumber)
	r.brokers.ExpectNone()
	answer(c, -1, wire.NotLeaderOrFollower)
	a = r.expect("n1 p0 e0 s1 a")
	r.brokers.ExpectNone()
	answer(a, 1)
	answer(r.expect("n1 p0 e0 s2 b"), 2)
	answer(r.expect("n1 p0 e0 s3 c"), 3)
	r.expectOffsets(1, 2, 3)
}

func TestLostConnectionRepeatsTheSameSequenceNumbers(t *testing.T) {
	r, a, _, _ := pipelined(t, Config{})
	a.HangUp()
	answer(r.expect("n0 p0 e0 s1 a"), -1, wire.DuplicateSequenceNumber)
	answer(r.expect("n0 p0 e0 s2 b"), 2)
	answer(r.expect("n0 p0 e0 s3 c"), 3)
	r.expectOffsets(-1, 2, 3)
}

func TestOutcomesKeepTheirOrderWhenALaterBatchSucceedsFirst(t *testing.T) {
	r, a, b, c := pipelined(t, Config{})
	answer(a, -1, wire.RequestTimedOut)
	answer(b, 2)
	answer(c, 3)
	answer(r.expect("n0 p0 e0 s1 a"), 1)
	r.expectOffsets(1, 2, 3)
	r.brokers.ExpectNone()
}

func TestOnlyTheFailedPartitionIsRetriedAndOnlyIfThatCanHelp(t *testing.T) {
	r := newRig(t, Config{Linger: time.Minute}, 0, 0, 0)
	r.send(0, "a")
	r.send(1, "b")
	r.send(2, "c")
	r.hurry()
	request := r.expect("n0 p0 e0 s0 a p1 e0 s0 b p2 e0 s0 c")
	refreshes := r.brokers.Received(wire.Metadata)
	answer(request, 7, wire.None, wire.NotEnoughReplicas, wire.None)
	r.expectOffsets(7, 7)
	request = r.expect("n0 p1 e0 s0 b")
	if r.brokers.Received(wire.Metadata) == refreshes {
		t.Error("the retry came before a metadata refresh")
	}
	answer(request, -1, wire.TopicAuthorizationFailed)
	r.expectFailure(wire.TopicAuthorizationFailed)
	r.brokers.ExpectNone()
}

func TestBatchesAfterARefusedOneGoOnInANewEpoch(t *testing.T) {
	r, a, b, c := pipelined(t, Config{})
	answer(a, -1, wire.InvalidRecord)
	answer(b, -1, wire.OutOfOrderSequenceNumber)
	answer(c, -1, wire.OutOfOrderSequenceNumber)
	answer(r.expect("n0 p0 e1 s0 b"), 1)
	answer(r.expect("n0 p0 e1 s1 c"), 2)
	r.expectFailure(wire.InvalidRecord)
	r.expectOffsets(1, 2)
}

// Those that follow may have been written already, and would be written again under new numbers.
func TestBatchesAfterATimedOutOneKeepTheirNumbers(t *testing.T) {
	r, a, _, _ := pipelined(t, Config{})
	p := r.pipeline
	p.mu.Lock()
	p.topics["t"].partitions[0].batches[0].created = time.Now().Add(-time.Hour)
	p.unlockAndKick(true)
	r.expectFailure(ErrDeliveryTimeout)
	a.HangUp()
	answer(r.expect("n0 p0 e0 s2 b"), 2)
	answer(r.expect("n0 p0 e0 s3 c"), 3)
	r.expectOffsets(2, 3)
}

func TestLastEpochBringsANewProducerID(t *testing.T) {
	brokers := mockbroker.Start(t, 1, wire.InitProducerID)
	brokers.SetLeaders("t", 0, 0)
	r := &rig{newProducer(t, Config{}, brokers.Address(0)), t, brokers, make(chan outcome, 2)}
	r.send(0, "a")
	brokers.Next().Reply(&kmsg.InitProducerIDResponse{ErrorCode: int16(wire.CoordinatorLoadInProgress)})
	brokers.Next().Reply(&kmsg.InitProducerIDResponse{ProducerID: 1, ProducerEpoch: math.MaxInt16 - 1})
	answer(r.expect("n0 p0 e32766 s0 a"), -1, wire.UnknownProducerID)
	brokers.Next().Reply(&kmsg.InitProducerIDResponse{ErrorCode: int16(wire.ClusterAuthorizationFailed)})
	r.expectFailure(wire.ClusterAuthorizationFailed)
	r.send(0, "b")
	brokers.Next().Reply(&kmsg.InitProducerIDResponse{ProducerID: 2})
	r.expect("n0 p0 e0 s0 b")
}

func TestSequenceNumbersWrap(t *testing.T) {
	if got := addSequence(math.MaxInt32-1, 3); got != 1 {
		t.Errorf("got %d, want 1", got)
	}
}

func TestOversizeBatchIsSplitUntilOnlyTheOversizeRecordFails(t *testing.T) {
	r := newRig(t, Config{Linger: time.Minute}, 0)
	r.send(0, "a", "huge", "c")
	r.hurry()
	answer(r.expect("n0 p0 e0 s0 a,huge,c"), -1, wire.MessageTooLarge)
	answer(r.expect("n0 p0 e0 s0 a"), 0)
	answer(r.expect("n0 p0 e0 s1 huge,c"), -1, wire.MessageTooLarge)
	answer(r.expect("n0 p0 e0 s1 huge"), -1, wire.MessageTooLarge)
	answer(r.expect("n0 p0 e0 s2 c"), -1, wire.OutOfOrderSequenceNumber)
	answer(r.expect("n0 p0 e1 s0 c"), 1)
	if err := r.Flush(patient(t)); err != nil || len(r.outcomes) != 3 {
		t.Fatalf("Flush returned %v after %d outcomes", err, len(r.outcomes))
	}
	r.expectOffsets(0)
	r.expectFailure(wire.MessageTooLarge)
	r.expectOffsets(1)
	if p := r.pipeline; p.queuedRecords != 0 || p.queuedBytes != 0 {
		t.Errorf("the queue still counts %d records and %d bytes", p.queuedRecords, p.queuedBytes)
	}
}

func TestLeaderlessPartitionHoldsUpNoOtherAndTimesOutWithTheCause(t *testing.T) {
	r := newRig(t, Config{DeliveryTimeout: time.Hour}, client.NoLeader, 0)
	r.send(0, "waits")
	r.send(1, "goes")
	answer(r.expect("n0 p1 e0 s0 goes"), 0)
	r.expectOffsets(0)
	r.brokers.SetLeaders("t", 1, 1, 0)
	answer(r.expect("n1 p0 e0 s0 waits"), 5)
	r.expectOffsets(5)

	r = newRig(t, Config{DeliveryTimeout: time.Second}, client.NoLeader)
	r.send(0, "a")
	r.expectFailure(ErrDeliveryTimeout, wire.LeaderNotAvailable)
}

func TestWithoutIdempotenceOneBatchIsInFlight(t *testing.T) {
	for _, config := range []Config{{DisableIdempotence: true}, {Acks: AcksLeader}} {
		r := newRig(t, config, 0)
		r.send(0, "a")
		answer(r.expect("n0 p0 e-1 s-1 a"), 0)
		r.send(0, "b")
		b := r.expect("n0 p0 e-1 s-1 b")
		r.send(0, "c")
		r.brokers.ExpectNone()
		answer(b, -1, wire.NotLeaderOrFollower)
		answer(r.expect("n0 p0 e-1 s-1 b"), 1)
		answer(r.expect("n0 p0 e-1 s-1 c"), 2)
		r.expectOffsets(0, 1, 2)
	}
}

// A broker that gets acks=0 for a partition that it no longer leads can only hang up.
func TestAcksNoneFollowsALeaderAfterAHangUp(t *testing.T) {
	r := newRig(t, Config{Acks: AcksNone}, 0)
	r.send(0, "a")
	request := r.expect("n0 p0 e-1 s-1 a")
	r.expectOffsets(-1)
	r.brokers.SetLeaders("t", 1, 1)
	request.HangUp()
	ctx, cancel := context.WithCancel(patient(t))
	var sending sync.WaitGroup
	defer sending.Wait()
	defer cancel()
	sending.Go(func() { // those sent before the hang-up is seen may vanish, so it keeps sending
		for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			_, _ = r.Send(ctx, textRecord{Topic: "t", Value: "b"})
		}
	})
	for request.Node != 1 {
		request = r.brokers.Next()
	}
}

func TestResponseThatOmitsAPartitionIsNoAcknowledgement(t *testing.T) {
	r := newRig(t, Config{}, 0)
	r.send(0, "a")
	r.expect("n0 p0 e0 s0 a").Reply(kmsg.NewPtrProduceResponse())
	answer(r.expect("n0 p0 e0 s0 a"), 3)
	r.expectOffsets(3)
}

func TestThrottleTimeIsHonoured(t *testing.T) {
	r := newRig(t, Config{}, 0)
	r.send(0, "a")
	request, began := r.brokers.Next(), time.Now()
	request.Reply(&kmsg.ProduceResponse{ThrottleMillis: 150})
	r.brokers.Next()
	if waited := time.Since(began); waited < 150*time.Millisecond {
		t.Errorf("the next request came after %v", waited)
	}
}
