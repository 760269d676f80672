package proxy

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

type versionRange = kmsg.ApiVersionsResponseApiKey

func ranges(response *kmsg.ApiVersionsResponse) (text string) {
	for _, api := range response.ApiKeys {
		text += fmt.Sprintf("%d:%d-%d ", api.ApiKey, api.MinVersion, api.MaxVersion)
	}
	return text
}

func TestVersionsAreEachBrokersOwnCappedWithMinimumsKept(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1, 2)
	lists := map[int32][]versionRange{
		1: {{ApiKey: 0, MaxVersion: 99}, {ApiKey: 3, MinVersion: 1, MaxVersion: 99}, {ApiKey: int16(wire.Envelope)}, {ApiKey: 5000}},
		2: {{ApiKey: 0, MinVersion: 3, MaxVersion: 9}, {ApiKey: 3, MaxVersion: 11}},
	}
	mock.handle(func(e *exchange) bool {
		e.reply(&kmsg.ApiVersionsResponse{ApiKeys: lists[e.node]})
		return true
	})
	server := startProxy(t, mock.address(1))
	for node, want := range map[int32]string{1: "0:0-13 3:1-13 ", 2: "0:3-9 3:0-11 "} {
		response := ask[*kmsg.ApiVersionsResponse](dial(t, nodeAddress(server, node)), &kmsg.ApiVersionsRequest{Version: 3})
		equal(t, "versions", ranges(response), want)
	}
}

func TestRequestThatWasNotOfferedNeverReachesTheBroker(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	mock.handle(func(e *exchange) bool {
		if e.Key != wire.Produce {
			t.Errorf("the broker got %v v%d", e.Key, e.Version)
		}
		return false
	})
	server := startProxy(t, mock.address(1))
	for _, header := range []wire.RequestHeader{{Key: wire.Metadata, Version: 99}, {Key: wire.Metadata, Version: -1}, {Key: wire.Envelope}, {Key: 5000}} {
		c := dial(t, server.Address())
		header.ClientID = []byte(clientID)
		c.write(append(c.encode(produceRequest(9, 1, nil)), framed(header.AppendTo(nil))...))
		receive[*kmsg.ProduceResponse](c)
		c.expectEnd()
	}
	server.WaitForLog("Metadata v99 is not relayed")
}

func TestTooNewApiVersionsIsRefusedInVersionZeroAndRetried(t *testing.T) {
	t.Parallel()
	mock := newMockCluster(t, 1)
	mock.handle(func(e *exchange) bool { // an old broker
		if e.Version <= 2 {
			return false
		}
		e.Version = 0
		e.reply(&kmsg.ApiVersionsResponse{ErrorCode: 35, ApiKeys: []versionRange{{ApiKey: 18, MaxVersion: 2}}})
		return true
	})
	c := dial(t, startProxy(t, mock.address(1)).Address())
	for _, attempt := range []struct {
		version int16
		want    string
	}{{99, "18:0-5 "}, {4, "18:0-2 "}} {
		request := &kmsg.ApiVersionsRequest{Version: attempt.version}
		c.send(request)
		request.Version = 0 // to read the answer by
		refusal := receive[*kmsg.ApiVersionsResponse](c)
		equal(t, "error", wire.ErrorCode(refusal.ErrorCode), wire.UnsupportedVersion)
		equal(t, "range", ranges(refusal), attempt.want)
	}
	equal(t, "the retry's error", ask[*kmsg.ApiVersionsResponse](c, &kmsg.ApiVersionsRequest{Version: 2}).ErrorCode, 0)
}
