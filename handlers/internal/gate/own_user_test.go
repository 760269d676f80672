package gate_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/wire"
)

func actingAsHeadgate() *client {
	return openWith(gate.Config{Listener: &handlers.Listener{}, OwnUsers: func() []string { return []string{"headgate"} }})
}

func TestAClientThatActsAsHeadgateGetsNoDelegationToken(t *testing.T) {
	for _, request := range []kmsg.Request{
		&kmsg.CreateDelegationTokenRequest{}, &kmsg.RenewDelegationTokenRequest{}, &kmsg.ExpireDelegationTokenRequest{}, &kmsg.DescribeDelegationTokenRequest{},
	} {
		response := decodeReply(t, actingAsHeadgate().decide(frameOf(request)), request.ResponseKind())
		if codes := errorCodes(reflect.ValueOf(response)); !slices.Equal(codes, []wire.ErrorCode{wire.DelegationTokenAuthorizationFailed}) {
			t.Errorf("%T: got %v", request, codes)
		}
		if !open(&handlers.Listener{}).passes(frameOf(request)) {
			t.Errorf("%T is denied where nobody acts as Headgate", request)
		}
	}
}

func TestOnlyTheItemsThatNameHeadgatesUserAreDenied(t *testing.T) {
	const denied, first, second = wire.ClusterAuthorizationFailed, wire.ErrorCode(101), wire.ErrorCode(102)
	quota := func(kind, name string) kmsg.AlterClientQuotasRequestEntry {
		return kmsg.AlterClientQuotasRequestEntry{Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: kind, Name: &name}}}
	}
	for _, test := range []struct {
		request, forwarded kmsg.Request
		response           kmsg.Response
		want               []wire.ErrorCode
	}{
		{
			&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{
				{Principal: "User:headgate"}, {Principal: "User:a"}, {Principal: "User:headgate"}, {Principal: "User:b"},
			}},
			&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{Principal: "User:a"}, {Principal: "User:b"}}},
			&kmsg.CreateACLsResponse{Results: []kmsg.CreateACLsResponseResult{{ErrorCode: int16(first)}, {ErrorCode: int16(second)}}},
			[]wire.ErrorCode{denied, first, denied, second},
		},
		{
			&kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{Principal: new("User:a")}, {}, {Principal: new("User:headgate")}}},
			&kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{Principal: new("User:a")}}},
			&kmsg.DeleteACLsResponse{Results: []kmsg.DeleteACLsResponseResult{{ErrorCode: int16(first)}}},
			[]wire.ErrorCode{first, denied, denied},
		},
		{
			&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{quota("client-id", "headgate"), quota("user", "headgate")}},
			&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{quota("client-id", "headgate")}},
			&kmsg.AlterClientQuotasResponse{Entries: []kmsg.AlterClientQuotasResponseEntry{{ErrorCode: int16(first)}}},
			[]wire.ErrorCode{first, denied},
		},
		{
			&kmsg.AlterUserSCRAMCredentialsRequest{
				Deletions:  []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "a"}, {Name: "headgate"}},
				Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{Name: "headgate"}},
			},
			&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "a"}}},
			&kmsg.AlterUserSCRAMCredentialsResponse{Results: []kmsg.AlterUserSCRAMCredentialsResponseResult{{User: "a", ErrorCode: int16(first)}}},
			[]wire.ErrorCode{first, denied},
		},
	} {
		verdict := actingAsHeadgate().decide(frameOf(test.request))
		if verdict.Action != gate.Forward || !slices.Equal(verdict.Frame, frameOf(test.forwarded)) {
			t.Fatalf("%T: got %+v", test.request, verdict)
		}
		reply, err := verdict.Review(responseOf(test.response))
		must(t, err)
		if got := errorCodes(reflect.ValueOf(decodeReply(t, gate.Verdict{Frame: reply}, test.request.ResponseKind()))); !slices.Equal(got, test.want) {
			t.Errorf("%T: got %v, want %v", test.request, got, test.want)
		}
		if verdict := actingAsHeadgate().decide(frameOf(test.forwarded)); verdict.Action != gate.Forward || verdict.Frame != nil {
			t.Errorf("%T: a request about others is changed: %+v", test.request, verdict)
		}
	}
}
