package wire_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/headgate-kafka/headgate/wire"
)

func drawFetchRequest(t *rapid.T) *kmsg.FetchRequest {
	number := func() int32 { return rapid.Int32().Draw(t, "number") }
	request := kmsg.NewPtrFetchRequest()
	request.Version = rapid.Int16Range(4, wire.Fetch.MaxVersion()).Draw(t, "version")
	request.ReplicaID, request.MaxWaitMillis, request.MinBytes, request.MaxBytes = number(), number(), number(), number()
	request.IsolationLevel, request.SessionID, request.SessionEpoch = int8(number()), number(), number()
	request.Rack, request.UnknownTags = string(drawBytes(t, "rack")), drawTags(t)
	if rapid.Bool().Draw(t, "follower") {
		request.ReplicaState.ID, request.ClusterID = number(), new("cluster")
	}
	for range few(t, "topics") {
		drawn := drawTopic(t, request.Version)
		topic := kmsg.FetchRequestTopic{Topic: string(drawn.Name), TopicID: drawn.ID, UnknownTags: drawTags(t)}
		for range drawn.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.FetchRequestTopicPartition{
				Partition: number(), CurrentLeaderEpoch: number(), FetchOffset: rapid.Int64().Draw(t, "offset"), LastFetchedEpoch: number(),
				LogStartOffset: int64(number()), PartitionMaxBytes: number(), HighWatermark: int64(number()), UnknownTags: drawTags(t),
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	for range few(t, "forgotten topics") {
		drawn := drawTopic(t, request.Version)
		request.ForgottenTopics = append(request.ForgottenTopics, kmsg.FetchRequestForgottenTopic{
			Topic: string(drawn.Name), TopicID: drawn.ID, Partitions: make([]int32, drawn.Partitions), UnknownTags: drawTags(t),
		})
	}
	return request
}

func compareFetchWithKmsg(t failer, got wire.FetchRequest, want *kmsg.FetchRequest) {
	replicaID := want.ReplicaID
	if want.Version >= 15 {
		replicaID = want.ReplicaState.ID
	}
	if got.ReplicaID != replicaID || got.MaxWaitMillis != want.MaxWaitMillis || got.MinBytes != want.MinBytes || got.MaxBytes != want.MaxBytes ||
		got.IsolationLevel != want.IsolationLevel || got.SessionID != want.SessionID || got.SessionEpoch != want.SessionEpoch || got.Topics != len(want.Topics) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	for _, wantTopic := range want.Topics {
		if topic := got.NextTopic(); string(topic.Name) != wantTopic.Topic || topic.ID != wantTopic.TopicID || topic.Partitions != len(wantTopic.Partitions) {
			t.Fatalf("got %+v, want %+v", topic, wantTopic)
		}
		for _, asked := range wantTopic.Partitions {
			wantPartition := wire.FetchPartition{
				Index: asked.Partition, CurrentLeaderEpoch: asked.CurrentLeaderEpoch, Offset: asked.FetchOffset,
				LastFetchedEpoch: asked.LastFetchedEpoch, MaxBytes: asked.PartitionMaxBytes,
			}
			if partition := got.NextPartition(); partition != wantPartition {
				t.Fatalf("got %+v, want %+v", partition, wantPartition)
			}
		}
	}
}

func TestFetchRequestAgreesWithKmsg(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request := drawFetchRequest(t)
		body := request.AppendTo(nil)
		want := &kmsg.FetchRequest{Version: request.Version}
		got, err := wire.ReadFetchRequest(body, request.Version)
		if err := errors.Join(err, want.ReadFrom(body)); err != nil {
			t.Fatal(err)
		}
		compareFetchWithKmsg(t, got, want)
		for size := range body {
			if _, err := wire.ReadFetchRequest(body[:size], request.Version); !errors.Is(err, wire.ErrTruncated) {
				t.Fatalf("cut to %d of %d bytes: %v", size, len(body), err)
			}
		}
	})
}

func TestFetchResponseAgreesWithKmsgWhereverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := kmsg.FetchResponse{Version: rapid.Int16Range(4, wire.Fetch.MaxVersion()).Draw(t, "version"), ErrorCode: rapid.Int16().Draw(t, "error")}
		topics := few(t, "topics")
		buffer := append(make([]byte, 0, rapid.IntRange(0, 500).Draw(t, "capacity")), "header"...)
		response := wire.BeginFetchResponse(buffer, want.Version, wire.ErrorCode(want.ErrorCode), topics)
		var parts [][]byte
		for range topics {
			topic := drawTopic(t, want.Version)
			response.Topic(topic)
			wantTopic := kmsg.FetchResponseTopic{Topic: string(topic.Name), TopicID: topic.ID}
			for range topic.Partitions {
				result, records := rapid.Make[wire.FetchResult]().Draw(t, "result"), drawBytes(t, "records")
				partition := kmsg.NewFetchResponseTopicPartition()
				if diverging := &partition.DivergingEpoch; want.Version >= 12 && rapid.Bool().Draw(t, "diverged") {
					diverging.Epoch, diverging.EndOffset, records = rapid.Int32Min(0).Draw(t, "epoch"), rapid.Int64().Draw(t, "end"), nil
					response.DivergedPartition(result, diverging.Epoch, diverging.EndOffset)
				} else if response.Partition(result, len(records)); rapid.Bool().Draw(t, "from a file") {
					parts = append(parts, response.Cut(), records)
				} else {
					copy(response.Records(len(records)), records)
				}
				partition.Partition, partition.ErrorCode, partition.HighWatermark = result.Index, int16(result.Error), result.HighWatermark
				partition.LastStableOffset, partition.LogStartOffset = result.LastStableOffset, result.LogStartOffset
				partition.RecordBatches = append([]byte{}, records...) // never null
				wantTopic.Partitions = append(wantTopic.Partitions, partition)
			}
			want.Topics = append(want.Topics, wantTopic)
		}
		if got, want := bytes.Join(append(parts, response.End()), nil), want.AppendTo([]byte("header")); !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}

func TestAnsweringFetchAllocatesNothing(t *testing.T) {
	body := (&kmsg.FetchRequest{Version: 17, Topics: []kmsg.FetchRequestTopic{{Partitions: make([]kmsg.FetchRequestTopicPartition, 1)}}}).AppendTo(nil)
	buffer := make([]byte, 0, 256)
	allocations := testing.AllocsPerRun(100, func() {
		request, err := wire.ReadFetchRequest(body, 17)
		if err != nil {
			t.Fatal(err)
		}
		response := wire.BeginFetchResponse(buffer, 17, wire.None, 1)
		response.Topic(request.NextTopic())
		response.Partition(wire.FetchResult{Index: request.NextPartition().Index}, 1<<20)
		response.Cut()
		response.End()
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzReadFetchRequest(f *testing.F) {
	for seed := range 8 {
		request := rapid.Custom(drawFetchRequest).Example(seed)
		f.Add(request.AppendTo(nil), request.Version)
	}
	f.Fuzz(func(t *testing.T, body []byte, version int16) {
		got, err := wire.ReadFetchRequest(body, version)
		// kmsg also parses tags that only followers send, so it may refuse more.
		if want := (&kmsg.FetchRequest{Version: version}); err == nil && want.ReadFrom(body) == nil {
			compareFetchWithKmsg(t, got, want)
		}
	})
}
