package client

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func TestVersionsAreNegotiatedWithAnOlderBroker(t *testing.T) {
	brokers := mockbroker.Start(t, 1, wire.APIVersions)
	c := connect(t, Config{}, brokers.Address(0))
	unserved := c.Send(AnyNode, kmsg.NewPtrListGroupsRequest())
	tooOld := c.Send(AnyNode, &kmsg.HeartbeatRequest{Version: 1})
	c.Send(AnyNode, &kmsg.HeartbeatRequest{Version: 2})
	open := numbered(1)
	last := c.Send(AnyNode, open)

	versions := mockbroker.Versions(map[wire.APIKey]wire.VersionRange{wire.APIVersions: {Max: 2}, wire.Heartbeat: {Min: 2, Max: 3}})
	refusal := *versions
	refusal.ErrorCode = int16(wire.UnsupportedVersion)
	first := brokers.Next()
	first.Header.Version = 0
	first.Reply(&refusal)
	second := brokers.Next()
	if second.Header.Key != wire.APIVersions || second.Header.Version != 2 {
		t.Fatalf("after the refusal came %+v", second.Header)
	}
	second.Reply(versions)

	for _, want := range []int16{2, 3} {
		request := brokers.Next()
		if echo(request); request.Header.Version != want {
			t.Errorf("got version %d, want %d", request.Header.Version, want)
		}
	}
	expectFailure(t, unserved, ErrUnsupportedVersion, "does not serve ListGroups")
	expectFailure(t, tooOld, ErrUnsupportedVersion, "serves Heartbeat v2 to v3")
	if expectEcho(t, last, 1); open.Version != 0 {
		t.Errorf("the request was left at version %d", open.Version)
	}
}

func FuzzReadVersions(f *testing.F) {
	f.Add(mockbroker.Versions(nil).AppendTo(nil), uint8(0))
	f.Add([]byte{0, 35, 0, 0, 0, 1, 0, 18, 0, 0, 0, 9}, uint8(4))
	f.Add([]byte{0, 35}, uint8(3))
	f.Fuzz(func(t *testing.T, body []byte, version uint8) {
		asked := int16(version % (newestAPIVersions + 1))
		versions, retryWith, err := readVersions(body, asked)
		if err == nil && versions == nil && (retryWith < 0 || retryWith >= asked) {
			t.Errorf("after v%d it would ask v%d, and might never stop", asked, retryWith)
		}
	})
}
