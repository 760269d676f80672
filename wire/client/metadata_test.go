package client

import (
	"slices"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func expectLeaders(t *testing.T, want ...int32) func(Topic, error) {
	return func(topic Topic, err error) {
		t.Helper()
		if err != nil || !slices.Equal(topic.Leaders, want) {
			t.Fatalf("got leaders %v, %v; want %v", topic.Leaders, err, want)
		}
	}
}

func TestMetadataIsCachedUntilItIsDoubted(t *testing.T) {
	brokers := mockbroker.Start(t, 2)
	brokers.SetLeaders("t", 1, 0, NoLeader)
	c, ctx := connect(t, Config{}, brokers.Address(0)), patient(t)
	expectLeaders(t, 0, NoLeader)(c.Topic(ctx, "t"))

	brokers.SetLeaders("t", 2, 1, 1)
	expectLeaders(t, 0, NoLeader)(c.Topic(ctx, "t"))
	expectLeaders(t, 1, 1)(c.Refresh(ctx, "t"))

	brokers.SetLeaders("t", 3, 0, 0)
	f := c.Send(1, numbered(1))
	brokers.Next().HangUp()
	expectFailure(t, f, ErrDisconnected, "")
	expectLeaders(t, 0, 0)(c.Topic(ctx, "t"))
}

func TestMetadataAges(t *testing.T) {
	brokers := mockbroker.Start(t, 1)
	c := connect(t, Config{MetadataMaxAge: time.Nanosecond}, brokers.Address(0))
	brokers.SetLeaders("t", 1, 0)
	expectLeaders(t, 0)(c.Topic(patient(t), "t"))
	brokers.SetLeaders("t", 1, 0, 0)
	expectLeaders(t, 0, 0)(c.Topic(patient(t), "t"))
}

func TestLeaderOfAnOlderEpochIsPassedOver(t *testing.T) {
	brokers, c := start(t, ConnConfig{})
	brokers.SetLeaders("t", 5, 0)
	expectLeaders(t, 0)(c.Refresh(patient(t), "t"))
	brokers.SetLeaders("t", 4, 7)
	expectLeaders(t, 0)(c.Refresh(patient(t), "t"))
}

func TestMissingAndMisnamedTopics(t *testing.T) {
	_, c := start(t, ConnConfig{})
	_, err := c.Topic(patient(t), "nowhere")
	expectError(t, err, wire.UnknownTopicOrPartition, "nowhere")
	_, err = c.Topic(patient(t), "")
	expectError(t, err, wire.InvalidTopicException, "1 to 249 bytes")
}

func TestDeadSeedsAreSkipped(t *testing.T) {
	brokers := mockbroker.Start(t, 1)
	for range 5 { // the order is random
		c := connect(t, Config{}, mockbroker.DeadAddress(t), mockbroker.DeadAddress(t), brokers.Address(0))
		f := c.Send(AnyNode, numbered(1))
		echo(brokers.Next())
		expectEcho(t, f, 1)
	}
}

func TestWrittenRequestIsNotRepeatedOnAnotherNode(t *testing.T) {
	brokers := mockbroker.Start(t, 2)
	c := connect(t, Config{}, brokers.Address(0), brokers.Address(1))
	f := c.Send(AnyNode, numbered(1))
	brokers.Next().HangUp()
	expectFailure(t, f, ErrDisconnected, "")
	brokers.ExpectNone()
}

func TestAnyNodeIsTheLeastLoaded(t *testing.T) {
	brokers := mockbroker.Start(t, 3)
	c := connect(t, Config{}, brokers.Address(0))
	for _, node := range []int32{0, 0, 0, 1, 2, 2, 2} {
		c.Send(node, numbered(0))
		brokers.Next()
	}
	for range 2 {
		c.Send(AnyNode, numbered(1))
		if node := brokers.Next().Node; node != 1 {
			t.Fatalf("it went to node %d", node)
		}
	}
}

func TestBrokerThatMovesIsFoundAgain(t *testing.T) {
	brokers := mockbroker.Start(t, 2)
	c := connect(t, Config{}, brokers.Address(0))
	f := c.Send(1, numbered(1))
	brokers.Next()
	brokers.Move(1)
	expectFailure(t, f, ErrDisconnected, "")
	eventually(t, "the new address is known", func() bool {
		return onLoop(t, c, func() string { return c.cluster.nodes[1].address }) == brokers.Address(1)
	})
	f = c.Send(1, numbered(2))
	echo(brokers.Next())
	expectEcho(t, f, 2)
}
