package gate_test

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/wire"
)

func denying(t *testing.T, names string) *client {
	list, err := handlers.ParseDenyList(names)
	must(t, err)
	return open(&handlers.Listener{Deny: list})
}

// fill gives every array of a request one element, and every string the same text.
func fill(value reflect.Value) {
	switch value.Kind() {
	case reflect.Pointer:
		if value.IsNil() {
			value.Set(reflect.New(value.Type().Elem()))
		}
		fill(value.Elem())
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case reflect.Struct:
		for field, member := range value.Fields() {
			if field.IsExported() {
				fill(member)
			}
		}
	case reflect.String:
		value.SetString("named")
	}
}

// errorCodes returns the errors in a response, at any depth.
func errorCodes(value reflect.Value) (codes []wire.ErrorCode) {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Slice:
		for index := range value.Len() {
			codes = append(codes, errorCodes(value.Index(index))...)
		}
	case reflect.Struct:
		for field, member := range value.Fields() {
			if field.Name == "ErrorCode" && member.Int() != 0 {
				codes = append(codes, wire.ErrorCode(member.Int()))
			}
			codes = append(codes, errorCodes(member)...)
		}
	}
	return codes
}

func TestEveryDeniableAPIGetsAnAuthorizationErrorInEveryVersion(t *testing.T) {
	for _, key := range handlers.DeniableAPIs() {
		for version := range key.MaxVersion() + 1 {
			request := kmsg.RequestForKey(int16(key))
			fill(reflect.ValueOf(request))
			if request.SetVersion(version); key == wire.Produce {
				request.(*kmsg.ProduceRequest).Acks = 1
			}
			verdict := denying(t, key.String()).decide(wire.AppendRequest(nil, 5, "tester", request))
			if verdict.Action != gate.Answer || verdict.Err != nil {
				t.Fatalf("%v v%d: %+v", key, version, verdict)
			}
			response := request.ResponseKind()
			correlationID, body, _ := wire.ReadResponseHeader(verdict.Frame, key, version)
			if err := wire.Decode(response, body); err != nil || correlationID != 5 {
				t.Fatalf("%v v%d: correlation id %d, error %v", key, version, correlationID, err)
			}
			codes := errorCodes(reflect.ValueOf(response))
			other := func(code wire.ErrorCode) bool { return !strings.HasSuffix(code.String(), "_AUTHORIZATION_FAILED") }
			if len(codes) == 0 || slices.ContainsFunc(codes, other) {
				t.Errorf("%v v%d: got the errors %v", key, version, codes)
			}
		}
	}
}

func TestADeniedRequestThatIsHugeOrMalformedGetsNoAnswer(t *testing.T) {
	header := wire.RequestHeader{Key: wire.DeleteTopics, Version: 5}
	for want, body := range map[string][]byte{
		"too large": (&kmsg.DeleteTopicsRequest{Version: 5, TopicNames: make([]string, 300_000)}).AppendTo(nil),
		"bytes end": {9},
	} {
		verdict := denying(t, "DeleteTopics").decide(append(header.AppendTo(nil), body...))
		if verdict.Action != gate.Close || !strings.Contains(verdict.Err.Error(), want) {
			t.Errorf("got %d bytes and error %v, want %q", len(verdict.Frame), verdict.Err, want)
		}
	}
}

func TestParseDenyList(t *testing.T) {
	list, err := handlers.ParseDenyList(" unregistercontroller, deleteTopics ,Produce,")
	if err != nil || list.String() != "Produce,DeleteTopics,UnregisterController" || !list.Denies(wire.Produce) || list.Denies(wire.Fetch) || list.Denies(-1) {
		t.Errorf("got %v, %v", list, err)
	}
	for _, name := range []string{"Metadata", "DeleteTopic"} {
		if _, err := handlers.ParseDenyList(name); err == nil || !strings.Contains(err.Error(), name+`"`) || !strings.Contains(err.Error(), "DeleteTopics") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheManualListsEveryDeniableAPI(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/security.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range handlers.DeniableAPIs() {
		if !regexp.MustCompile(`(?m)^\|.*[|,] ` + key.String() + `(,| \|$)`).Match(manual) {
			t.Errorf("docs/security.md does not list %v", key)
		}
	}
}

func TestDenyingCreateTopicsTurnsOffAutoCreationInEveryVersion(t *testing.T) {
	for version := range wire.Metadata.MaxVersion() + 1 {
		request := &kmsg.MetadataRequest{Version: version, Topics: []kmsg.MetadataRequestTopic{{Topic: new("a")}, {Topic: new("b")}}, AllowAutoTopicCreation: true}
		// A byte after an old version's end would be the flag of the version that replaces it.
		verdict := denying(t, "CreateTopics").decide(append(frameOf(request), 1))
		sent := decodeRequest(t, verdict.Frame).(*kmsg.MetadataRequest)
		if verdict.Action != gate.Forward || sent.Version < 4 || sent.AllowAutoTopicCreation || len(sent.Topics) != 2 || *sent.Topics[1].Topic != "b" {
			t.Fatalf("v%d: %+v", version, sent)
		}
		response := &kmsg.MetadataResponse{Version: sent.Version, Topics: []kmsg.MetadataResponseTopic{{Topic: new("a"), ErrorCode: 3}}}
		reply := responseOf(response)
		if verdict.Review != nil {
			var err error
			reply, err = verdict.Review(reply)
			must(t, err)
		}
		response.Version = version
		if !slices.Equal(reply, responseOf(response)) {
			t.Errorf("v%d: the client gets %q", version, reply)
		}

		request.Topics = nil
		if verdict := denying(t, "CreateTopics").decide(frameOf(request)); verdict.Action != gate.Forward || verdict.Frame != nil {
			t.Errorf("v%d: a request for all topics is changed: %+v", version, verdict)
		}
	}
}

func TestDenyingCreateTopicsStopsOnlyTopologiesWithInternalTopics(t *testing.T) {
	type part = kmsg.StreamsGroupHeartbeatRequestTopologySubtopology
	heartbeat := func(parts ...part) []byte {
		request := kmsg.NewPtrStreamsGroupHeartbeatRequest()
		if parts != nil {
			request.Topology = &kmsg.StreamsGroupHeartbeatRequestTopology{Subtopologies: parts}
		}
		return frameOf(request)
	}
	stateless, internal := part{SourceTopics: []string{"in"}}, []kmsg.TopicInfo{{Topic: "internal"}}
	if c := denying(t, "CreateTopics"); !c.passes(heartbeat()) || !c.passes(heartbeat(stateless)) {
		t.Error("a heartbeat that creates nothing is denied")
	}
	for _, stateful := range []part{{StateChangelogTopics: internal}, {RepartitionSourceTopics: internal}} {
		verdict := denying(t, "CreateTopics").decide(heartbeat(stateless, stateful))
		if code := decodeReply(t, verdict, &kmsg.StreamsGroupHeartbeatResponse{}).ErrorCode; code != int16(wire.TopicAuthorizationFailed) {
			t.Errorf("%+v: error %d", stateful, code)
		}
		if !denying(t, "DeleteTopics").passes(heartbeat(stateful)) {
			t.Error("it is denied although CreateTopics is not")
		}
	}
}
