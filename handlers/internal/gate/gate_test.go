package gate_test

import (
	"crypto/tls"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/wire"
)

type servesAll struct{}

func (servesAll) Serves(wire.APIKey, int16, int) error { return nil }
func (servesAll) NewestAPIVersions() int16             { return 4 }

type peer struct{ loggedIn, disconnected bool }

func (*peer) Remote() netip.AddrPort    { return netip.AddrPort{} }
func (*peer) TLS() *tls.ConnectionState { return nil }
func (p *peer) MarkLoggedIn()           { p.loggedIn = true }
func (p *peer) Disconnect(error)        { p.disconnected = true }

type client struct {
	*gate.Client
	peer *peer
}

func open(listener *handlers.Listener) *client { return openWith(gate.Config{Listener: listener}) }

func openWith(config gate.Config) *client {
	config.Backend, config.Now = servesAll{}, time.Now
	p := new(peer)
	c := &client{new(gate.Client), p}
	gate.New(config).Open(c.Client, p, -1)
	return c
}

// decide returns the final verdict on a frame, which arrives no faster than the gate asks for it.
func (c *client) decide(frame []byte) gate.Verdict {
	for arrived := 0; ; {
		switch verdict := c.Judge(&gate.Request{Size: len(frame), Frame: frame[:arrived]}); {
		case verdict.Action == gate.Examine:
			return c.Examine(frame[:arrived])
		case verdict.Action != gate.NeedMore:
			return verdict
		case verdict.Need <= arrived:
			panic("the gate asks for bytes that it has")
		default:
			arrived = verdict.Need
		}
	}
}

func (c *client) passes(frame []byte) bool { return c.decide(frame).Action == gate.Forward }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func frameOf(request kmsg.Request) []byte { return wire.AppendRequest(nil, 1, "tester", request) }

func responseOf(response kmsg.Response) []byte { return wire.AppendResponse(nil, 1, response) }

func decodeRequest(t *testing.T, frame []byte) kmsg.Request {
	t.Helper()
	header, body, err := wire.ReadRequestHeader(frame)
	must(t, err)
	request := kmsg.RequestForKey(int16(header.Key))
	request.SetVersion(header.Version)
	must(t, wire.Decode(request, body))
	return request
}

func TestTheGateRemembersWhatAClientCallsItself(t *testing.T) {
	c := open(&handlers.Listener{})
	c.decide(frameOf(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "kcat", ClientSoftwareVersion: "1.7"}))
	c.decide(frameOf(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: "\x1b[2J", ClientSoftwareVersion: "1"}))
	if c.Software() != "kcat 1.7" || c.ID() != "tester" {
		t.Errorf("got %q and %q", c.Software(), c.ID())
	}
	c.decide(wire.AppendRequest(nil, 1, strings.Repeat("x", 1000), &kmsg.HeartbeatRequest{}))
	if c.ID() != strings.Repeat("x", 255) {
		t.Errorf("a long client id is kept as %q", c.ID())
	}
}

func TestForwardingAllocatesNothingAndNeedsNoBody(t *testing.T) {
	c, frame := openWith(gate.Config{Listener: &handlers.Listener{}, PassesLogins: true}), frameOf(&kmsg.ProduceRequest{Version: 12})
	allocations := testing.AllocsPerRun(100, func() {
		if verdict := c.Judge(&gate.Request{Size: 50 << 20, Frame: frame}); verdict.Action != gate.Forward {
			t.Fatalf("got %+v", verdict)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// Whatever a client sends, what is forwarded under a denial of CreateTopics creates no topic.
func FuzzNothingForwardedCreatesATopic(f *testing.F) {
	for _, version := range []int16{0, 3, 4, 12} {
		f.Add(frameOf(&kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{{Topic: new("a")}}, AllowAutoTopicCreation: true}))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		verdict := denying(t, "CreateTopics").decide(frame)
		if verdict.Frame != nil {
			frame = verdict.Frame
		}
		header, body, _ := wire.ReadRequestHeader(frame)
		request := kmsg.MetadataRequest{Version: header.Version}
		switch {
		case verdict.Action != gate.Forward:
		case header.Key == wire.CreateTopics:
			t.Fatal("CreateTopics is forwarded")
		case header.Key == wire.Metadata && wire.Decode(&request, body) == nil:
			for _, topic := range request.Topics {
				if topic.Topic != nil && (request.Version < 4 || request.AllowAutoTopicCreation) {
					t.Fatalf("%+v is forwarded", request)
				}
			}
		}
	})
}
