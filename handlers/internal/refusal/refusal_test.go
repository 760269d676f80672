package refusal

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func refuse(t *testing.T, key wire.APIKey, version int16, reason Reason) kmsg.Response {
	t.Helper()
	request := kmsg.RequestForKey(int16(key))
	request.SetVersion(version)
	frame, err := Append(nil, wire.RequestHeader{Key: key, Version: version}, request.AppendTo(nil), reason)
	if err != nil {
		t.Fatalf("%v v%d: %v", key, version, err)
	}
	_, body, err := wire.ReadResponseHeader(frame, key, version)
	if err != nil {
		t.Fatal(err)
	}
	response := request.ResponseKind()
	if err := wire.Decode(response, body); err != nil {
		t.Fatal(err)
	}
	return response
}

func TestAPIsWithSideEffectsAreRefusedButNotDeniedByName(t *testing.T) {
	reason := Reason{Message: "why"}
	for version := range wire.StreamsGroupHeartbeat.MaxVersion() + 1 {
		response := refuse(t, wire.StreamsGroupHeartbeat, version, reason).(*kmsg.StreamsGroupHeartbeatResponse)
		if wire.ErrorCode(response.ErrorCode) != wire.TopicAuthorizationFailed || *response.ErrorMessage != reason.Message {
			t.Errorf("v%d: got %+v", version, response)
		}
	}
	for version := range wire.DescribeDelegationToken.MaxVersion() + 1 {
		response := refuse(t, wire.DescribeDelegationToken, version, reason).(*kmsg.DescribeDelegationTokenResponse)
		if wire.ErrorCode(response.ErrorCode) != wire.DelegationTokenAuthorizationFailed {
			t.Errorf("v%d: got %+v", version, response)
		}
	}
	for key := range otherBuilders {
		if key != wire.Produce && slices.Contains(APIs(), key) {
			t.Errorf("%v can be denied by name", key)
		}
	}
}
