package dispatch_test

import (
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/wire"
)

func versionsRequest(version int16) *kmsg.ApiVersionsRequest {
	return &kmsg.ApiVersionsRequest{Version: version, ClientSoftwareName: "test-client", ClientSoftwareVersion: "1.2"}
}

func TestApiVersionsListsWhatIsRegistered(t *testing.T) {
	client := serve(t, newTable(), &handlers.Listener{}).Dial(t)
	want := []kmsg.ApiVersionsResponseApiKey{
		{ApiKey: 0, MaxVersion: 13}, {ApiKey: 3, MaxVersion: 13}, {ApiKey: 17, MaxVersion: 1}, {ApiKey: 18, MaxVersion: 4}, {ApiKey: 36, MaxVersion: 2},
	}
	for version := range int16(5) {
		response := testserver.Ask[*kmsg.ApiVersionsResponse](client, versionsRequest(version))
		if response.ErrorCode != 0 || !reflect.DeepEqual(response.ApiKeys, want) || response.FinalizedFeaturesEpoch != -1 {
			t.Errorf("version %d: got %+v", version, response)
		}
	}
}

func TestANewerApiVersionsGetsAVersion0ErrorAndMayRetry(t *testing.T) {
	for _, version := range []int16{5, 99, -1} {
		client := serve(t, newTable(), &handlers.Listener{}).Dial(t)
		client.SendFrame(append(wire.RequestHeader{Key: wire.APIVersions, Version: version, CorrelationID: 7}.AppendTo(nil), "\xff a body from the future"...))
		// Correlation id, no tags, error 35, one entry: key 18, versions 0 to 4.
		if got, want := string(client.ReceiveFrame()), "\x00\x00\x00\x07\x00\x23\x00\x00\x00\x01\x00\x12\x00\x00\x00\x04"; got != want {
			t.Errorf("version %d: got %q, want %q", version, got, want)
		}
		if response := testserver.Ask[*kmsg.ApiVersionsResponse](client, versionsRequest(4)); response.ErrorCode != 0 {
			t.Errorf("the retry got %+v", response)
		}
	}
}

func TestClientSoftwareIsCheckedAndRemembered(t *testing.T) {
	server := serve(t, newTable(), &handlers.Listener{})
	client := server.Dial(t)
	for _, bad := range []string{"", "a b", "-a", "a.", "a_b", "a\n"} {
		for _, request := range []*kmsg.ApiVersionsRequest{
			{Version: 3, ClientSoftwareName: bad, ClientSoftwareVersion: "1"}, {Version: 3, ClientSoftwareName: "a", ClientSoftwareVersion: bad},
		} {
			if response := testserver.Ask[*kmsg.ApiVersionsResponse](client, request); response.ErrorCode != int16(wire.InvalidRequest) {
				t.Errorf("%+v got %+v", request, response)
			}
		}
	}
	testserver.Ask[*kmsg.ApiVersionsResponse](client, versionsRequest(3))
	client.Send(&kmsg.VoteRequest{})
	testserver.Eventually(t, "a log line that names the client", func() bool { return len(server.Log.Lines("Vote", "test-client 1.2")) == 1 })
}
