package dispatch_test

import (
	"maps"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// askedSession tells after each request whether it would wait for a cue.
type askedSession struct {
	reactor.CuedSession
	waits chan<- bool
}

func (s askedSession) Handle(request *reactor.Request) {
	s.CuedSession.Handle(request)
	s.waits <- s.CuePatience() > 0
}

func TestOnlyAJavaMembersConnectionToItsBrokerWaitsForACue(t *testing.T) {
	const java, generated, chosen = "apache-kafka-java", "consumer-orders-1", "consumer-service"
	metadata, produce, find := &kmsg.MetadataRequest{Version: 12}, &kmsg.ProduceRequest{Version: 12}, &kmsg.FindCoordinatorRequest{Version: 4}
	for name, test := range map[string]struct {
		software, id string
		requests     []kmsg.Request
		waits        bool
	}{
		"a member with no partitions":      {java, generated, []kmsg.Request{metadata}, true},
		"a member with an id of its own":   {java, chosen, []kmsg.Request{find, metadata}, true},
		"a member's coordinator":           {java, generated, nil, false},
		"a producer with a member's id":    {java, chosen, []kmsg.Request{find, produce, metadata}, false},
		"the same before its first record": {java, chosen, []kmsg.Request{metadata}, false},
		"no member":                        {java, "consumer-orders-2", []kmsg.Request{find}, false},
		"another library":                  {"librdkafka", chosen, []kmsg.Request{find}, false},
	} {
		t.Run(name, func(t *testing.T) {
			table, waits := newTable(), make(chan bool, 1)
			dispatch.Handle(table, func(*dispatch.Call, *kmsg.FindCoordinatorRequest) kmsg.Response {
				return new(kmsg.FindCoordinatorResponse)
			})
			table.SpareMembers(maps.All(map[string]string{"orders": generated, "audit": chosen}))
			open := table.Sessions(&handlers.Listener{})
			client := testserver.Start(t, reactor.ListenerConfig{NewSession: func(peer *reactor.Peer) reactor.Session {
				session, _ := open(peer).(reactor.CuedSession)
				return askedSession{session, waits}
			}}).Dial(t)
			greeting := &kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: test.software, ClientSoftwareVersion: "1"}
			var got bool
			for _, request := range append([]kmsg.Request{greeting}, test.requests...) {
				client.SendFrame(wire.AppendRequest(nil, 1, test.id, request))
				got = <-waits
			}
			if got != test.waits {
				t.Errorf("waits: %v", got)
			}
		})
	}
}

func TestMetadataIsTheCue(t *testing.T) {
	session, _ := newTable().Sessions(&handlers.Listener{})(new(reactor.Peer)).(reactor.CuedSession)
	if !session.IsCue(frameOf(&kmsg.MetadataRequest{Version: 12})) {
		t.Error("Metadata is no cue")
	}
	if session.IsCue(frameOf(&kmsg.FetchRequest{Version: 12})) || session.IsCue(frameOf(&kmsg.FindCoordinatorRequest{Version: 4})) {
		t.Error("a request that may come ahead of Metadata is a cue")
	}
}
