package wire

import (
	"fmt"

	"github.com/headgate-kafka/headgate/wire/internal/primitive"
)

// maxProduceEntries limits the topics and partitions of one Produce request,
// taken together. Six bytes name a partition, and its answer takes many more.
const maxProduceEntries = 1 << 16

// ProduceRequest reads a Produce request in place:
//
//	for range request.Topics {
//		topic := request.NextTopic()
//		for range topic.Partitions {
//			partition := request.NextPartition()
//		}
//	}
//
// Every partition of a topic must be read before the next topic. A copy of the
// value keeps its position, so copy it to walk the request twice.
type ProduceRequest struct {
	TransactionalID []byte // borrowed from the body; nil for null
	Acks            int16
	TimeoutMillis   int32
	Topics          int

	topics topicReader
}

// ProducePartition is what a Produce request brings for one partition.
type ProducePartition struct {
	Index   int32
	Records []byte // borrowed from the body; not yet validated
}

// ReadProduceRequest checks the whole body, so that a request that breaks off
// halfway takes no effect at all, and returns a reader at its first topic.
func ReadProduceRequest(body []byte, version int16) (ProduceRequest, error) {
	if version < 0 || version > Produce.MaxVersion() {
		return ProduceRequest{}, Errorf(UnsupportedVersion, "cannot read Produce version %d", version)
	}
	request := readProduceStart(body, version)
	request.TimeoutMillis = request.topics.reader.Int32()
	request.Topics = request.topics.reader.ArrayLength()

	check, entries := request, request.Topics
	for range check.Topics {
		partitions := check.NextTopic().Partitions
		entries += partitions
		if entries > maxProduceEntries {
			return ProduceRequest{}, fmt.Errorf("%v version %d: more than %d topics and partitions: %w", Produce, version, maxProduceEntries, ErrMalformed)
		}
		for range partitions {
			check.NextPartition()
		}
	}
	check.topics.reader.SkipTags()
	if err := check.topics.reader.Err(); err != nil {
		return ProduceRequest{}, fmt.Errorf("%v version %d: %w", Produce, version, err)
	}
	return request, nil
}

// ReadProduceAcks finds acks in the start of a Produce body. The error is
// [ErrTruncated] if more bytes could help.
func ReadProduceAcks(start []byte, version int16) (int16, error) {
	request := readProduceStart(start, version)
	return request.Acks, request.topics.reader.Err()
}

func readProduceStart(body []byte, version int16) (request ProduceRequest) {
	request.topics = topicReader{reader: primitive.NewReader(body, Produce.Flexible(version)), version: version}
	if version >= 3 {
		request.TransactionalID = request.topics.reader.NullableString()
	}
	request.Acks = request.topics.reader.Int16()
	return request
}

// NextTopic reads the next topic.
func (r *ProduceRequest) NextTopic() TopicHeader { return r.topics.beginTopic() }

// NextPartition reads the current topic's next partition.
func (r *ProduceRequest) NextPartition() (partition ProducePartition) {
	partition.Index = r.topics.reader.Int32()
	partition.Records = r.topics.reader.NullableBytes()
	r.topics.endPartition()
	return partition
}

// ProduceResult is the answer for one partition. Kafka's value for "none" is -1,
// not 0, in all three numbers.
type ProduceResult struct {
	Index          int32
	Error          ErrorCode
	BaseOffset     int64
	LogAppendTime  int64
	LogStartOffset int64
	Message        string // sent from version 8; empty is sent as null
}

// ProduceResponse appends the body of a Produce response. Give it exactly as
// many topics and partitions as were announced.
type ProduceResponse struct{ topics topicWriter }

// BeginProduceResponse starts a body after what dst holds.
func BeginProduceResponse(dst []byte, version int16, topics int) (response ProduceResponse) {
	response.topics = topicWriter{writer: primitive.Writer{Bytes: dst, Flexible: Produce.Flexible(version)}, version: version}
	response.topics.writer.Length(topics)
	return response
}

// Topic starts the next topic.
func (r *ProduceResponse) Topic(topic TopicHeader) { r.topics.beginTopic(topic) }

// Partition appends the current topic's next partition.
func (r *ProduceResponse) Partition(result ProduceResult) { r.RefusedPartition(result, nil) }

// RefusedPartition is [ProduceResponse.Partition] for a batch that was refused
// because of these records. They are sent from version 8.
func (r *ProduceResponse) RefusedPartition(result ProduceResult, records []RecordError) {
	r.topics.beginPartition(result.Index, result.Error)
	writer, version := &r.topics.writer, r.topics.version
	writer.Int64(result.BaseOffset)
	if version >= 2 {
		writer.Int64(result.LogAppendTime)
	}
	if version >= 5 {
		writer.Int64(result.LogStartOffset)
	}
	if version >= 8 {
		writer.Length(len(records))
		for _, record := range records {
			writer.Int32(record.Index)
			writeErrorMessage(writer, record.Message)
			writer.NoTags()
		}
		writeErrorMessage(writer, result.Message)
	}
}

// writeErrorMessage sends an empty message as null.
func writeErrorMessage(writer *primitive.Writer, message string) {
	if message == "" {
		writer.NullString()
	} else {
		primitive.WriteString(writer, message)
	}
}

// End finishes the body, and returns it with what came before.
func (r *ProduceResponse) End() []byte {
	r.topics.endTopic()
	if r.topics.version >= 1 {
		r.topics.writer.Int32(0) // throttle time
	}
	r.topics.writer.NoTags()
	return r.topics.writer.Bytes
}
