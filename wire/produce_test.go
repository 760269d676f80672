package wire_test

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/headgate-kafka/headgate/wire"
)

// Property tests run the same cases every time, unless -rapid.seed says otherwise.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func few(t *rapid.T, label string) int { return rapid.IntRange(0, 3).Draw(t, label) }

// drawBytes crosses 127, where a compact length takes a second byte.
func drawBytes(t *rapid.T, label string) []byte {
	size := rapid.SampledFrom([]int{-1, 0, 1, 5, 63, 64, 126, 127, 300}).Draw(t, label)
	if size < 0 {
		return nil
	}
	return bytes.Repeat([]byte{rapid.Byte().Draw(t, "fill")}, size)
}

// drawTags keeps clear of the low numbers, which have a meaning.
func drawTags(t *rapid.T) (tags kmsg.Tags) {
	for index := range few(t, "tags") {
		tags.Set(uint32(10+100*index), drawBytes(t, "tag"))
	}
	return tags
}

func drawTopic(t *rapid.T, version int16) wire.TopicHeader {
	topic := wire.TopicHeader{Partitions: few(t, "partitions")}
	if version >= 13 {
		topic.ID = [16]byte(rapid.SliceOfN(rapid.Byte(), 16, 16).Draw(t, "id"))
	} else {
		topic.Name = drawBytes(t, "name")
	}
	return topic
}

func drawProduceRequest(t *rapid.T) *kmsg.ProduceRequest {
	request := &kmsg.ProduceRequest{
		Version: rapid.Int16Range(0, wire.Produce.MaxVersion()).Draw(t, "version"), UnknownTags: drawTags(t),
		Acks: rapid.Int16().Draw(t, "acks"), TimeoutMillis: rapid.Int32().Draw(t, "timeout"),
	}
	if id := drawBytes(t, "transactional id"); id != nil {
		request.TransactionID = new(string(id))
	}
	for range few(t, "topics") {
		drawn := drawTopic(t, request.Version)
		topic := kmsg.ProduceRequestTopic{Topic: string(drawn.Name), TopicID: drawn.ID, UnknownTags: drawTags(t)}
		for range drawn.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{
				Partition: rapid.Int32().Draw(t, "index"), Records: drawBytes(t, "records"), UnknownTags: drawTags(t),
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	return request
}

type failer interface {
	Fatalf(format string, arguments ...any)
}

func sameBytes(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }

func compareProduceWithKmsg(t failer, got wire.ProduceRequest, body []byte, version int16) {
	want := kmsg.ProduceRequest{Version: version}
	if err := want.ReadFrom(body); err != nil {
		t.Fatalf("kmsg refuses what was accepted: %v", err)
	}
	var transactionalID []byte
	if want.TransactionID != nil {
		transactionalID = []byte(*want.TransactionID)
	}
	if got.Acks != want.Acks || got.TimeoutMillis != want.TimeoutMillis || got.Topics != len(want.Topics) || !sameBytes(got.TransactionalID, transactionalID) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
	for _, wantTopic := range want.Topics {
		if topic := got.NextTopic(); string(topic.Name) != wantTopic.Topic || topic.ID != wantTopic.TopicID || topic.Partitions != len(wantTopic.Partitions) {
			t.Fatalf("got %+v, want %+v", topic, wantTopic)
		}
		for _, wantPartition := range wantTopic.Partitions {
			if partition := got.NextPartition(); partition.Index != wantPartition.Partition || !sameBytes(partition.Records, wantPartition.Records) {
				t.Fatalf("got %+v, want %+v", partition, wantPartition)
			}
		}
	}
}

func TestProduceRequestAgreesWithKmsg(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request := drawProduceRequest(t)
		body := request.AppendTo(nil)
		got, err := wire.ReadProduceRequest(body, request.Version)
		if err != nil {
			t.Fatal(err)
		}
		compareProduceWithKmsg(t, got, body, request.Version)

		for size := range body {
			if _, err := wire.ReadProduceRequest(body[:size], request.Version); !errors.Is(err, wire.ErrTruncated) {
				t.Fatalf("cut to %d of %d bytes: %v", size, len(body), err)
			}
			acks, err := wire.ReadProduceAcks(body[:size], request.Version)
			early := size < len(got.TransactionalID)+4
			if (err == nil && acks != request.Acks) || (err != nil && (!early || !errors.Is(err, wire.ErrTruncated))) {
				t.Fatalf("acks in the first %d bytes: %d, %v", size, acks, err)
			}
		}
	})
}

func TestProduceResponseAgreesWithKmsg(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := kmsg.ProduceResponse{Version: rapid.Int16Range(0, wire.Produce.MaxVersion()).Draw(t, "version")}
		topics := few(t, "topics")
		response := wire.BeginProduceResponse([]byte("header"), want.Version, topics)
		for range topics {
			topic := drawTopic(t, want.Version)
			response.Topic(topic)
			wantTopic := kmsg.ProduceResponseTopic{Topic: string(topic.Name), TopicID: topic.ID}
			for range topic.Partitions {
				result := rapid.Make[wire.ProduceResult]().Draw(t, "result")
				records := rapid.SliceOfN(rapid.Make[wire.RecordError](), 0, 3).Draw(t, "records")
				response.RefusedPartition(result, records)
				partition := kmsg.NewProduceResponseTopicPartition()
				for _, record := range records {
					refused := kmsg.ProduceResponseTopicPartitionErrorRecord{RelativeOffset: record.Index}
					if record.Message != "" {
						refused.ErrorMessage = &record.Message
					}
					partition.ErrorRecords = append(partition.ErrorRecords, refused)
				}
				partition.Partition, partition.ErrorCode, partition.BaseOffset = result.Index, int16(result.Error), result.BaseOffset
				partition.LogAppendTime, partition.LogStartOffset = result.LogAppendTime, result.LogStartOffset
				if result.Message != "" {
					partition.ErrorMessage = &result.Message
				}
				wantTopic.Partitions = append(wantTopic.Partitions, partition)
			}
			want.Topics = append(want.Topics, wantTopic)
		}
		if got, want := response.End(), want.AppendTo([]byte("header")); !bytes.Equal(got, want) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}

func TestProduceWithTooManyPartitionsIsRefused(t *testing.T) {
	for partitions, want := range map[int]error{1<<16 - 1: nil, 1 << 16: wire.ErrMalformed} {
		request := kmsg.ProduceRequest{Version: 9, Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, partitions)}}}
		if _, err := wire.ReadProduceRequest(request.AppendTo(nil), 9); !errors.Is(err, want) {
			t.Errorf("%d partitions: %v, want %v", partitions, err, want)
		}
	}
}

func TestAnsweringProduceAllocatesNothing(t *testing.T) {
	frame := wire.AppendRequest(nil, 1, "tester", &kmsg.ProduceRequest{Version: 12, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
		Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: buildBatch(t, wire.Uncompressed, 10, 30, 20)}},
	}}})
	buffer := make([]byte, 0, 256)
	allocations := testing.AllocsPerRun(100, func() {
		header, body, _ := wire.ReadRequestHeader(frame)
		request, _ := wire.ReadProduceRequest(body, header.Version)
		response := wire.BeginProduceResponse(wire.AppendResponseHeader(buffer, header.Key, header.Version, 1), header.Version, 1)
		response.Topic(request.NextTopic())
		if _, err := wire.ValidateProduced(request.NextPartition().Records, wire.ProduceRules{Version: header.Version}); err != nil {
			t.Fatal(err)
		}
		response.Partition(wire.ProduceResult{})
		response.End()
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func FuzzReadProduceRequest(f *testing.F) {
	for seed := range 8 {
		request := rapid.Custom(drawProduceRequest).Example(seed)
		f.Add(request.AppendTo(nil), request.Version)
	}
	f.Fuzz(func(t *testing.T, body []byte, version int16) {
		if request, err := wire.ReadProduceRequest(body, version); err == nil {
			compareProduceWithKmsg(t, request, body, version)
		}
	})
}
