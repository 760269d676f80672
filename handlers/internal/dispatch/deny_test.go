package dispatch_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/wire"
)

func TestDeniedRequestsAreAnsweredInOrderAndNeverHandled(t *testing.T) {
	table, parked := newTable(), make(chan dispatch.Later, 1)
	dispatch.Handle(table, func(call *dispatch.Call, _ *kmsg.HeartbeatRequest) kmsg.Response {
		call.AllowNext()
		parked <- call.Later()
		return nil
	})
	dispatch.Handle(table, func(*dispatch.Call, *kmsg.DeleteTopicsRequest) kmsg.Response {
		t.Error("a denied request was handled")
		return &kmsg.DeleteTopicsResponse{}
	})
	list, err := handlers.ParseDenyList("DeleteTopics,Produce")
	if err != nil {
		t.Fatal(err)
	}
	server := serve(t, table, &handlers.Listener{Deny: list})
	client := server.Dial(t)
	produce := &kmsg.ProduceRequest{Version: 9, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: "a", Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 3}}}}}
	client.Send(&kmsg.HeartbeatRequest{})
	client.Send(&kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"a", "b"}})
	client.Send(produce)
	(<-parked).Reply(&kmsg.HeartbeatResponse{})

	testserver.Receive(client, &kmsg.HeartbeatResponse{})
	topics := testserver.Receive(client, &kmsg.DeleteTopicsResponse{Version: 5}).Topics
	if len(topics) != 2 || *topics[0].Topic != "a" || *topics[1].Topic != "b" ||
		topics[1].ErrorCode != int16(wire.TopicAuthorizationFailed) || !strings.Contains(*topics[1].ErrorMessage, "deny.apis") {
		t.Errorf("got %+v", topics)
	}
	partition := testserver.Receive(client, &kmsg.ProduceResponse{Version: 9}).Topics[0].Partitions[0]
	if partition.Partition != 3 || partition.ErrorCode != int16(wire.TopicAuthorizationFailed) || partition.BaseOffset != -1 {
		t.Errorf("got %+v", partition)
	}
	askPrincipal(client)

	produce.Acks = 0 // dropping it in silence would hide the loss
	client.Send(produce)
	client.ExpectClose()
	testserver.Eventually(t, "the log line", func() bool { return len(server.Log.Lines("Produce is denied")) == 1 })
}
