package dispatch_test

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/wire"
)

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
			reply, err := dispatch.AppendDenial(nil, &handlers.Listener{}, wire.RequestHeader{Key: key, Version: version, CorrelationID: 5}, request.AppendTo(nil))
			if err != nil {
				t.Fatalf("%v v%d: %v", key, version, err)
			}
			response := request.ResponseKind()
			correlationID, body, _ := wire.ReadResponseHeader(reply, key, version)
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
		if reply, err := dispatch.AppendDenial(nil, &handlers.Listener{}, header, body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %d bytes and error %v, want %q", len(reply), err, want)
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
