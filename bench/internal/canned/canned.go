// Package canned holds the fixed Kafka messages that the raw generator sends and the benchmark's servers return.
package canned

import (
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// NodeID is the back end's broker id.
	NodeID = 1
	// SmallRecordBytes makes a Produce request of about 165 bytes, which is one small record.
	SmallRecordBytes = 120
	// FetchRecordBytes is what every Fetch returns.
	FetchRecordBytes = 1 << 20

	// Both versions can carry leader hints, so a proxy has to look at their responses.
	produceVersion = 12
	fetchVersion   = 17

	topic = "bench"
)

// ProduceRequest returns a frame, with its length prefix, that carries this many bytes of records. They are zeros:
// nothing that is measured with it looks inside them.
func ProduceRequest(recordBytes int) []byte {
	return frame(&kmsg.ProduceRequest{
		Version: produceVersion, Acks: 1, TimeoutMillis: 30000,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: make([]byte, recordBytes)}},
		}},
	})
}

// FetchRequest returns a frame with its length prefix.
func FetchRequest() []byte {
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	request.Version, partition.PartitionMaxBytes = fetchVersion, FetchRecordBytes
	request.Topics = []kmsg.FetchRequestTopic{{Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return frame(request)
}

func frame(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench")).AppendRequest(nil, request, 0)
}

// ProduceResponse returns what follows the correlation id in the answer to ProduceRequest.
func ProduceResponse() []byte {
	return Body(&kmsg.ProduceResponse{
		Version: produceVersion,
		Topics: []kmsg.ProduceResponseTopic{{
			Topic: topic, Partitions: []kmsg.ProduceResponseTopicPartition{kmsg.NewProduceResponseTopicPartition()},
		}},
	})
}

// FetchResponse returns what follows the correlation id in the answer to FetchRequest.
func FetchResponse() []byte {
	partition := kmsg.NewFetchResponseTopicPartition()
	partition.RecordBatches = make([]byte, FetchRecordBytes)
	return Body(&kmsg.FetchResponse{
		Version: fetchVersion,
		Topics:  []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{partition}}},
	})
}

// Body returns what follows the correlation id in a response: the rest of its header, and the message.
func Body(response kmsg.Response) []byte {
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		return response.AppendTo([]byte{0}) // no tagged fields
	}
	return response.AppendTo(nil)
}
