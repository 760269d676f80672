package dispatch_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// newTable answers Metadata with the caller's principal as the cluster's id, and
// Produce with no topics.
func newTable() *dispatch.Table {
	table := dispatch.NewTable()
	dispatch.Handle(table, func(call *dispatch.Call, _ *kmsg.MetadataRequest) kmsg.Response {
		host, port := call.Listener().Advertised(call.Peer())
		return &kmsg.MetadataResponse{ClusterID: new(call.Principal()), Brokers: []kmsg.MetadataResponseBroker{{Host: host, Port: port}}}
	})
	table.Raw(wire.Produce, func(call *dispatch.Call) {
		response := wire.BeginProduceResponse(call.Begin(), call.Header.Version, 0)
		call.Reply(response.End())
	})
	return table
}

func serve(t *testing.T, table *dispatch.Table, listener *handlers.Listener) *testserver.Server {
	return testserver.Start(t, reactor.ListenerConfig{NewSession: table.Sessions(listener), Observe: listener.Metrics.Observe})
}

func askPrincipal(client *testserver.Client) string {
	return *testserver.Ask[*kmsg.MetadataResponse](client, &kmsg.MetadataRequest{Version: 12}).ClusterID
}

func frameOf(request kmsg.Request) []byte { return wire.AppendRequest(nil, 1, "tester", request) }

func withLength(length int, frame []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(length)), frame...)
}

const maxDecodedBytes = 2 << 20

func TestBadInputClosesOneConnectionAfterTheRepliesItIsOwed(t *testing.T) {
	whole := func(frame []byte) []byte { return withLength(len(frame), frame) }
	metadata := frameOf(&kmsg.MetadataRequest{Version: 12})
	for cause, input := range map[string][]byte{
		"3 bytes are too few":                       whole([]byte{0, 3, 0}),
		"length is zero":                            whole(nil),
		"unknown API key 999":                       whole([]byte("\x03\xe7\x00\x00\x00\x00\x00\x01\xff\xff")),
		"Vote is not served":                        whole(frameOf(&kmsg.VoteRequest{})),
		"Metadata version 14 is not served":         whole(frameOf(&kmsg.MetadataRequest{Version: 14})),
		"Metadata version -1 is not served":         whole(frameOf(&kmsg.MetadataRequest{Version: -1})),
		"Produce version 2 is not served":           whole(frameOf(&kmsg.ProduceRequest{Version: 2})),
		"malformed request: header of Metadata":     whole(metadata[:12]),
		"malformed request: Metadata version 12":    whole(metadata[:len(metadata)-2]),
		"malformed request: ApiVersions version 3":  whole(wire.RequestHeader{Key: wire.APIVersions, Version: 3}.AppendTo(nil)),
		"Metadata request of 2097153 bytes is over": withLength(maxDecodedBytes+1, metadata), // refused before it has arrived
	} {
		t.Run(cause, func(t *testing.T) {
			server := serve(t, newTable(), &handlers.Listener{MaxDecodedBytes: maxDecodedBytes})
			bystander, client := server.Dial(t), server.Dial(t)
			client.SendBytes(slices.Concat(whole(metadata), input))
			testserver.Receive(client, &kmsg.MetadataResponse{Version: 12})
			client.ExpectClose()

			testserver.Eventually(t, "the log line", func() bool { return len(server.Log.Lines(client.LocalAddr().String())) > 0 })
			if lines := server.Log.Lines(client.LocalAddr().String()); len(lines) != 1 || !strings.Contains(lines[0], cause) {
				t.Errorf("logged %q", lines)
			}
			if principal := askPrincipal(bystander); principal != handlers.Anonymous {
				t.Errorf("the bystander is %q", principal)
			}
		})
	}
}

func TestProduceMayBeLargerThanOtherRequests(t *testing.T) {
	client := serve(t, newTable(), &handlers.Listener{MaxDecodedBytes: maxDecodedBytes}).Dial(t)
	testserver.Ask[*kmsg.ProduceResponse](client, &kmsg.ProduceRequest{Version: 12, Topics: []kmsg.ProduceRequestTopic{{
		Partitions: []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, 2*maxDecodedBytes)}},
	}}})
}

func TestALaterReplyKeepsItsPlaceAndVersion(t *testing.T) {
	table, parked := newTable(), make(chan dispatch.Later, 1)
	dispatch.Handle(table, func(call *dispatch.Call, _ *kmsg.HeartbeatRequest) kmsg.Response {
		parked <- call.Later()
		return nil
	})
	client := serve(t, table, &handlers.Listener{}).Dial(t)
	client.Send(&kmsg.HeartbeatRequest{Version: 4})
	client.Send(&kmsg.MetadataRequest{Version: 1})
	(<-parked).Reply(&kmsg.HeartbeatResponse{ErrorCode: 27})
	if response := testserver.Receive(client, &kmsg.HeartbeatResponse{Version: 4}); response.ErrorCode != 27 {
		t.Errorf("got %+v", response)
	}
	testserver.Receive(client, &kmsg.MetadataResponse{Version: 1})
}

func TestTheAdvertisedAddressDefaultsToTheOneDialled(t *testing.T) {
	ask := func(listener *handlers.Listener) (kmsg.MetadataResponseBroker, string) {
		server := serve(t, newTable(), listener)
		return testserver.Ask[*kmsg.MetadataResponse](server.Dial(t), &kmsg.MetadataRequest{}).Brokers[0], server.Address
	}
	if broker, address := ask(&handlers.Listener{}); fmt.Sprint(broker.Host, ":", broker.Port) != address {
		t.Errorf("got %+v, want %s", broker, address)
	}
	if broker, _ := ask(&handlers.Listener{AdvertisedHost: "kafka.example", AdvertisedPort: 443}); broker.Host != "kafka.example" || broker.Port != 443 {
		t.Errorf("got %+v", broker)
	}
}
