package client

import (
	"net"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func TestRebootstrapGoesBackToTheSeeds(t *testing.T) {
	const seed, oldNode, newNode = 0, 1, 2
	brokers := mockbroker.Start(t, 3, wire.Metadata)
	c := connect(t, Config{}, brokers.Address(seed))
	refresh := func() chan error {
		outcome := make(chan error, 1)
		onLoop(t, c, func() bool { c.cluster.Refresh(nil, false, func(_ []Topic, err error) { outcome <- err }); return true })
		return outcome
	}
	answer := func(from int32, code wire.ErrorCode, listed int32) {
		t.Helper()
		request := brokers.Next()
		if request.Node != from {
			t.Fatalf("node %d was asked, want %d", request.Node, from)
		}
		host, port, _ := net.SplitHostPort(brokers.Address(listed))
		number, _ := strconv.Atoi(port)
		request.Reply(&kmsg.MetadataResponse{ErrorCode: int16(code), Brokers: []kmsg.MetadataResponseBroker{{NodeID: 7, Host: host, Port: int32(number)}}})
	}

	outcome := refresh()
	answer(seed, wire.None, oldNode)
	<-outcome
	outcome = refresh()
	answer(oldNode, wire.RebootstrapRequired, oldNode)
	answer(seed, wire.None, newNode)
	if err := <-outcome; err != nil {
		t.Fatal(err)
	}

	outcome = refresh()
	answer(newNode, wire.RebootstrapRequired, newNode)
	answer(seed, wire.RebootstrapRequired, newNode)
	err := <-outcome
	expectError(t, err, wire.RebootstrapRequired, "")
	if !Retriable(err) {
		t.Errorf("%v is final", err)
	}
}
