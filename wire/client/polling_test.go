package client

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func TestOnlyPollCompletesFutures(t *testing.T) {
	brokers, c := start(t, ConnConfig{})
	var order []int // not guarded: the race detector checks that listeners run on this goroutine
	futures := make([]*Future, 3)
	for number := range futures {
		futures[number] = c.Send(0, numbered(number))
		futures[number].OnDone(func(kmsg.Response, error) { order = append(order, number) })
		echo(brokers.Next())
	}
	eventually(t, "all have arrived", func() bool { return onLoop(t, c, func() bool { return c.cluster.nodes[0].idle() }) })
	if _, err := futures[0].Result(); futures[0].Done() || err == nil || order != nil {
		t.Fatal("a future was completed without a Poll")
	}
	if err := c.Poll(0, nil); err != nil || !slices.Equal(order, []int{0, 1, 2}) {
		t.Fatalf("Poll returned %v, and listeners ran in the order %v", err, order)
	}
	futures[0].OnDone(func(kmsg.Response, error) { order = nil })
	if order != nil {
		t.Error("a late listener did not run at once")
	}
}

func TestListenerMayUseTheClient(t *testing.T) {
	brokers, c := start(t, ConnConfig{})
	var second *Future
	first := c.Send(0, numbered(1))
	first.OnDone(func(kmsg.Response, error) {
		second = c.Send(0, numbered(2))
		echo(brokers.Next())
		expectEcho(t, second, 2)
	})
	echo(brokers.Next())
	expectEcho(t, first, 1)
	if second == nil {
		t.Error("the listener did not run")
	}
}

func TestPollWaitsOutItsTimeout(t *testing.T) {
	_, c := start(t, ConnConfig{})
	f := c.Send(0, numbered(1))
	began := time.Now()
	if err := c.Poll(30*time.Millisecond, f.Done); err != nil || f.Done() || time.Since(began) < 30*time.Millisecond {
		t.Errorf("Poll returned %v after %v", err, time.Since(began))
	}
}

func TestPollSeesAFutureThatAnotherPollCompleted(t *testing.T) {
	brokers, c := start(t, ConnConfig{})
	f := c.Send(0, numbered(1))
	ended := make(chan error)
	for range 4 {
		go func() { ended <- c.Poll(time.Hour, f.Done) }()
	}
	echo(brokers.Next())
	for range 4 {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}
}

func TestWakeupInterruptsOnePollAndNoRequest(t *testing.T) {
	brokers, c := start(t, ConnConfig{})
	f := c.Send(0, numbered(1))
	request := brokers.Next()
	c.Wakeup()
	if err := c.Poll(mockbroker.Patience, f.Done); !errors.Is(err, ErrWakeup) {
		t.Fatalf("after an early Wakeup, Poll returned %v", err)
	}
	err := c.Poll(mockbroker.Patience, func() bool {
		time.AfterFunc(time.Millisecond, c.Wakeup)
		return false
	})
	if !errors.Is(err, ErrWakeup) {
		t.Fatalf("a waiting Poll returned %v", err)
	}
	echo(request)
	expectEcho(t, f, 1)
}

func TestCloseEndsEverything(t *testing.T) {
	brokers, c := start(t, ConnConfig{MaxInFlight: 1})
	futures := []*Future{c.Send(0, numbered(1)), c.Send(0, numbered(2))}
	brokers.Next()
	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
	for _, f := range append(futures, c.Send(0, numbered(3))) {
		_, err := f.Result()
		expectError(t, err, ErrClosed, "")
	}
	_, err := c.Do(patient(t), 0, numbered(4))
	expectError(t, err, ErrClosed, "")
	expectError(t, c.Poll(time.Hour, nil), ErrClosed, "")
}
