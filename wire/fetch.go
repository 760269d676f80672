package wire

import (
	"fmt"
	"iter"
	"slices"

	"github.com/headgate-kafka/headgate/wire/internal/primitive"
)

// firstFetchVersion is the oldest Fetch that carries version 2 record batches.
const firstFetchVersion = 4

// FetchRequest reads a Fetch request in place. It is walked as a
// [ProduceRequest] is.
type FetchRequest struct {
	ReplicaID      int32 // -1 for a consumer
	MaxWaitMillis  int32
	MinBytes       int32
	MaxBytes       int32
	IsolationLevel int8
	SessionID      int32
	SessionEpoch   int32 // -1 without a session
	Topics         int

	topics topicReader
}

// FetchPartition is what a Fetch request asks of one partition.
type FetchPartition struct {
	Index              int32
	CurrentLeaderEpoch int32 // -1 if the client does not know it
	Offset             int64
	LastFetchedEpoch   int32 // of the record before Offset; -1 if the client does not say
	MaxBytes           int32
}

// ReadFetchRequest checks the whole body, of version 4 or later, and returns a
// reader at its first topic.
func ReadFetchRequest(body []byte, version int16) (FetchRequest, error) {
	if version < firstFetchVersion || version > Fetch.MaxVersion() {
		return FetchRequest{}, Errorf(UnsupportedVersion, "cannot read Fetch version %d", version)
	}
	request := FetchRequest{ReplicaID: -1, SessionEpoch: -1}
	request.topics = topicReader{reader: primitive.NewReader(body, Fetch.Flexible(version)), version: version}
	reader := &request.topics.reader
	if version <= 14 {
		request.ReplicaID = reader.Int32()
	}
	request.MaxWaitMillis = reader.Int32()
	request.MinBytes = reader.Int32()
	request.MaxBytes = reader.Int32()
	request.IsolationLevel = reader.Int8()
	if version >= 7 {
		request.SessionID = reader.Int32()
		request.SessionEpoch = reader.Int32()
	}
	request.Topics = reader.ArrayLength()

	check := request
	if err := check.readToEnd(); err != nil {
		return FetchRequest{}, fmt.Errorf("%v version %d: %w", Fetch, version, err)
	}
	request.ReplicaID = check.ReplicaID
	return request, nil
}

// readToEnd also finds the replica id, which from version 15 is in a tag.
func (r *FetchRequest) readToEnd() error {
	const replicaStateTag = 1
	reader, version := &r.topics.reader, r.topics.version
	for range r.Topics {
		for range r.NextTopic().Partitions {
			r.NextPartition()
		}
	}
	for range r.Forgotten() { //nolint:revive // Reading them is the check.
	}
	if version >= 11 {
		reader.String() // rack
	}
	for range reader.TagCount() {
		tag, value := reader.Tag()
		if tag == replicaStateTag && version >= 15 {
			state := primitive.NewReader(value, true)
			r.ReplicaID = state.Int32()
			if state.Err() != nil {
				return state.Err()
			}
		}
	}
	return reader.Err()
}

// NextTopic reads the next topic.
func (r *FetchRequest) NextTopic() TopicHeader { return r.topics.beginTopic() }

// NextPartition reads the current topic's next partition.
func (r *FetchRequest) NextPartition() FetchPartition {
	reader, version := &r.topics.reader, r.topics.version
	partition := FetchPartition{Index: reader.Int32(), CurrentLeaderEpoch: -1, LastFetchedEpoch: -1}
	if version >= 9 {
		partition.CurrentLeaderEpoch = reader.Int32()
	}
	partition.Offset = reader.Int64()
	if version >= 12 {
		partition.LastFetchedEpoch = reader.Int32()
	}
	if version >= 5 {
		reader.Int64() // a follower's log start
	}
	partition.MaxBytes = reader.Int32()
	r.topics.endPartition()
	return partition
}

// Forgotten reads the partitions that a session should drop, each with its
// topic. Range over it once, after the last topic's last partition.
func (r *FetchRequest) Forgotten() iter.Seq2[TopicHeader, int32] {
	return func(yield func(TopicHeader, int32) bool) {
		if r.topics.version < 7 {
			return
		}
		reader := &r.topics.reader
		for range reader.ArrayLength() {
			topic := r.topics.beginTopic()
			for range topic.Partitions {
				if !yield(topic, reader.Int32()) {
					return
				}
			}
			if topic.Partitions > 0 {
				reader.SkipTags()
			}
		}
	}
}

// FetchResult is the answer for one partition, less its records. Kafka's value
// for an unknown offset is -1.
type FetchResult struct {
	Index            int32
	Error            ErrorCode
	HighWatermark    int64
	LastStableOffset int64
	LogStartOffset   int64
}

// FetchResponse appends the body of a Fetch response, of version 4 or later.
// Give it exactly as many topics and partitions as were announced.
type FetchResponse struct{ topics topicWriter }

// BeginFetchResponse starts a body that declines a session, after what dst
// holds. Code is the error of the whole request, sent from version 7.
func BeginFetchResponse(dst []byte, version int16, code ErrorCode, topics int) (response FetchResponse) {
	return beginFetchResponse(dst, version, code, 0, topics)
}

// BeginSessionFetchResponse is [BeginFetchResponse] for a fetch that succeeds
// in a session. An id of 0 declines one.
func BeginSessionFetchResponse(dst []byte, version int16, sessionID int32, topics int) FetchResponse {
	return beginFetchResponse(dst, version, None, sessionID, topics)
}

func beginFetchResponse(dst []byte, version int16, code ErrorCode, sessionID int32, topics int) (response FetchResponse) {
	response.topics = topicWriter{writer: primitive.Writer{Bytes: dst, Flexible: Fetch.Flexible(version)}, version: version}
	writer := &response.topics.writer
	writer.Int32(0) // throttle time
	if version >= 7 {
		writer.Int16(int16(code))
		writer.Int32(sessionID)
	}
	writer.Length(topics)
	return response
}

// Topic starts the next topic.
func (r *FetchResponse) Topic(topic TopicHeader) { r.topics.beginTopic(topic) }

// Partition appends the current topic's next partition, up to its records.
// Supply recordBytes of those next, by [FetchResponse.Records] or
// [FetchResponse.Cut]. No records are sent as empty, never as null, which
// librdkafka cannot parse.
func (r *FetchResponse) Partition(result FetchResult, recordBytes int) {
	r.CommittedPartition(result, nil, recordBytes)
}

// CommittedPartition is [FetchResponse.Partition] with the aborted transactions
// that overlap the records. Nil is sent as null, which is for read_uncommitted.
func (r *FetchResponse) CommittedPartition(result FetchResult, aborted []AbortedTransaction, recordBytes int) {
	r.topics.beginPartition(result.Index, result.Error)
	writer, version := &r.topics.writer, r.topics.version
	writer.Int64(result.HighWatermark)
	writer.Int64(result.LastStableOffset)
	if version >= 5 {
		writer.Int64(result.LogStartOffset)
	}
	if aborted == nil {
		writer.Length(-1)
	} else {
		writer.Length(len(aborted))
	}
	for _, transaction := range aborted {
		writer.Int64(transaction.ProducerID)
		writer.Int64(transaction.FirstOffset)
		writer.NoTags()
	}
	if version >= 11 {
		writer.Int32(-1) // preferred read replica
	}
	writer.Length(recordBytes)
}

// DivergedPartition appends the next partition without records, and tells the
// client that its epoch ended at endOffset, before the offset that it asked for.
// It is for version 12 and later, whose requests have a LastFetchedEpoch.
func (r *FetchResponse) DivergedPartition(result FetchResult, epoch int32, endOffset int64) {
	const tags, divergingEpochTag, tagBytes = 1, 0, 4 + 8 + 1
	r.Partition(result, 0)
	writer := &r.topics.writer
	writer.Bytes = append(writer.Bytes, tags, divergingEpochTag, tagBytes)
	writer.Int32(epoch)
	writer.Int64(endOffset)
	writer.NoTags()
	r.topics.inPartition = false // its tags are written
}

// Records returns n bytes of the response for the caller to fill, all of them,
// before its next call.
func (r *FetchResponse) Records(n int) []byte {
	start := len(r.topics.writer.Bytes)
	r.topics.writer.Bytes = slices.Grow(r.topics.writer.Bytes, n)[:start+n]
	return r.topics.writer.Bytes[start:]
}

// Cut returns the bytes written since the last cut, so that the caller can send
// records from elsewhere, such as a file, right after them. They stay valid.
func (r *FetchResponse) Cut() []byte {
	written := r.topics.writer.Bytes
	r.topics.writer.Bytes = written[len(written):]
	return slices.Clip(written)
}

// End finishes the body, and returns the bytes written since the last cut.
func (r *FetchResponse) End() []byte {
	r.topics.endTopic()
	r.topics.writer.NoTags()
	return r.topics.writer.Bytes
}
