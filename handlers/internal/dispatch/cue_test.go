package dispatch_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/reactor"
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
	const java, member = "apache-kafka-java", "tester"
	metadata, produce := &kmsg.MetadataRequest{Version: 12}, &kmsg.ProduceRequest{Version: 12}
	for name, test := range map[string]struct {
		software, member string
		requests         []kmsg.Request
		waits            bool
	}{
		"a member":               {java, member, []kmsg.Request{metadata}, true},
		"its coordinator":        {java, member, nil, false},
		"a producer with its id": {java, member, []kmsg.Request{produce, metadata}, false},
		"no member":              {java, "another", []kmsg.Request{metadata}, false},
		"another library":        {"librdkafka", member, []kmsg.Request{metadata}, false},
	} {
		t.Run(name, func(t *testing.T) {
			table, waits := newTable(), make(chan bool, 1)
			table.SpareMembers([]string{test.member})
			open := table.Sessions(&handlers.Listener{})
			client := testserver.Start(t, reactor.ListenerConfig{NewSession: func(peer *reactor.Peer) reactor.Session {
				session, _ := open(peer).(reactor.CuedSession)
				return askedSession{session, waits}
			}}).Dial(t)
			client.Send(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: test.software, ClientSoftwareVersion: "1"})
			got := <-waits
			for _, request := range test.requests {
				client.Send(request)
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
