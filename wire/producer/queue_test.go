package producer

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func TestFullQueueFailsOrTimesOutAsSet(t *testing.T) {
	const timeout = 30 * time.Millisecond
	for name, config := range map[string]Config{
		"records, at once":  {MaxQueuedRecords: 1, QueueTimeout: NoWait},
		"bytes, at once":    {MaxQueuedBytes: 100, QueueTimeout: NoWait},
		"records, after it": {MaxQueuedRecords: 1, QueueTimeout: timeout},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, config, 0)
			r.send(0, strings.Repeat("a", 200))
			began := time.Now()
			expectError(t, r.trySend(patient(t), 0, "refused"), ErrQueueFull)
			if waited := time.Since(began); waited < config.QueueTimeout {
				t.Errorf("it gave up after %v", waited)
			}
			answer(r.brokers.Next(), 0)
			r.expectOffsets(0)
			r.send(0, "b")
			r.expect("n0 p0 e0 s1 b")
		})
	}
}

func TestFullQueueBlocksByDefaultAndEndsTheLinger(t *testing.T) {
	r := newRig(t, Config{MaxQueuedRecords: 2, Linger: time.Hour, DeliveryTimeout: 2 * time.Hour}, 0)
	r.send(0, "a", "b")
	accepted := make(chan error, 1)
	go func() { accepted <- r.trySend(t.Context(), 0, "c") }()
	request := r.expect("n0 p0 e0 s0 a,b")

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	expectError(t, r.trySend(ctx, 0, "gives up"), context.DeadlineExceeded)
	if len(accepted) > 0 {
		t.Fatal("a record got into a full queue")
	}
	answer(request, 0)
	if err := <-accepted; err != nil {
		t.Fatal(err)
	}
	r.hurry()
	r.expect("n0 p0 e0 s2 c")
}

func TestFlushWaitsForWhatCameBeforeAndNoMore(t *testing.T) {
	r := newRig(t, Config{Linger: time.Hour, DeliveryTimeout: 2 * time.Hour}, 0, 0)
	r.send(0, "a")
	flushed := make(chan error, 1)
	go func() { flushed <- r.Flush(t.Context()) }()
	request := r.expect("n0 p0 e0 s0 a")
	r.send(1, "later")
	if r.brokers.ExpectNone(); len(flushed) > 0 {
		t.Fatal("Flush did not wait")
	}
	answer(request, 0)
	if err := <-flushed; err != nil || len(r.outcomes) != 1 {
		t.Errorf("Flush returned %v after %d callbacks", err, len(r.outcomes))
	}
}

func TestCloseDeliversWhatWasAcceptedAndRefusesTheRest(t *testing.T) {
	r := newRig(t, Config{MaxQueuedRecords: 1, Linger: time.Minute}, 0)
	r.send(0, "a")
	blocked, closed := make(chan error, 1), make(chan error, 1)
	go func() { blocked <- r.trySend(t.Context(), 0, "blocked") }()
	go func() { closed <- r.Close(t.Context()) }()
	expectError(t, <-blocked, ErrClosed)
	answer(r.expect("n0 p0 e0 s0 a"), 4)
	if err := <-closed; err != nil || len(r.outcomes) != 1 {
		t.Fatalf("Close returned %v after %d callbacks", err, len(r.outcomes))
	}
	r.expectOffsets(4)
	for _, topic := range []string{"t", "new"} {
		_, err := r.Send(patient(t), textRecord{Topic: topic})
		expectError(t, err, ErrClosed)
	}
}

func TestCloseThatRunsOutOfTimeFailsEachRecordOnce(t *testing.T) {
	r := newRig(t, Config{}, 0)
	r.send(0, "sent")
	r.brokers.Next()
	r.send(0, "queued")
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if expectError(t, r.Close(ctx), context.DeadlineExceeded); len(r.outcomes) != 2 {
		t.Fatalf("%d callbacks have run", len(r.outcomes))
	}
	r.expectFailure(ErrClosed)
	r.expectFailure(ErrClosed)
}

func TestFailureWithoutACallbackIsReportedOnceByFlush(t *testing.T) {
	r := newRig(t, Config{}, 0)
	if err := r.SendAsync(patient(t), textRecord{Topic: "t"}, nil); err != nil {
		t.Fatal(err)
	}
	answer(r.brokers.Next(), -1, wire.InvalidRecord)
	expectError(t, r.Flush(patient(t)), wire.InvalidRecord)
	if err := r.Flush(patient(t)); err != nil {
		t.Errorf("the second Flush returned %v", err)
	}
}

func TestSlowCallbackHoldsUpNoSend(t *testing.T) {
	r := newRig(t, Config{Acks: AcksNone}, 0)
	entered, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	if err := r.SendAsync(patient(t), textRecord{Topic: "t"}, func(Result, error) { close(entered); <-release }); err != nil {
		t.Fatal(err)
	}
	<-entered
	if _, err := r.Send(patient(t), textRecord{Topic: "t"}); err != nil {
		t.Error(err)
	}
}

func TestRecordsThatCannotBeAccepted(t *testing.T) {
	r := newRig(t, Config{MaxRecordBytes: 100}, 0)
	ctx := patient(t)
	expectError(t, r.trySend(ctx, 0, strings.Repeat("x", 33)), ErrRecordTooLarge)
	expectError(t, r.trySend(ctx, 1, ""), ErrNoSuchPartition)
	expectError(t, r.trySend(ctx, -1, ""), ErrNoSuchPartition)
	expectError(t, r.SendAsync(ctx, textRecord{}, nil), wire.InvalidTopicException)
	expectError(t, r.SendAsync(ctx, textRecord{Topic: "t", Timestamp: time.Unix(-5, 0)}, nil), ErrSerialization)
	r.send(0, strings.Repeat("x", 32)) // exactly the limit
	r.expect("n0 p0 e0 s0 xxxxxxxx")

	typed := &Producer[string, func()]{key: String, value: JSON[func()], pipeline: r.pipeline}
	expectError(t, typed.SendAsync(ctx, Record[string, func()]{Topic: "t"}, nil), ErrSerialization)
}

func TestTopicIsAwaitedWhileItIsCreated(t *testing.T) {
	r := newRig(t, Config{})
	counts := make(chan int32)
	for range 3 {
		go func() {
			count, _ := r.Partitions(t.Context(), "t")
			counts <- count
		}()
	}
	for r.brokers.Received(wire.Metadata) < 2 {
		r.brokers.ExpectNone()
	}
	r.brokers.SetLeaders("t", 0, 0, 1)
	for range 3 {
		if count := <-counts; count != 2 {
			t.Errorf("got %d partitions", count)
		}
	}
}

func TestMissingTopicAndUnreachableCluster(t *testing.T) {
	r := newRig(t, Config{TopicTimeout: 100 * time.Millisecond})
	err := client.ErrTimeout
	for ctx := patient(t); errors.Is(err, client.ErrTimeout); { // a slow machine may get no answer in that time
		_, err = r.Partitions(ctx, "t")
	}
	expectError(t, err, wire.UnknownTopicOrPartition)

	_, err = newProducer(t, Config{TopicTimeout: time.Hour}, mockbroker.DeadAddress(t)).Partitions(patient(t), "t")
	expectError(t, err, client.ErrDisconnected)
}

func TestBadConfigIsRefused(t *testing.T) {
	seeds := client.Config{Seeds: []string{"127.0.0.1:9092"}}
	for want, config := range map[string]Config{
		"no broker":      {},
		"acks 9":         {Client: seeds, Acks: 9},
		"codec 9":        {Client: seeds, Compression: 9},
		"negative":       {Client: seeds, BatchBytes: -1},
		"leaves no time": {Client: seeds, Linger: time.Hour},
	} {
		if _, err := New(config, Bytes, Bytes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
