//go:build interop

package broker

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// recordTopics gives each topic's configs. Each has two partitions.
var recordTopics = map[string][]string{
	"plain":     {"min.insync.replicas=2"},
	"compacted": {"cleanup.policy=compact"},
	"stamped":   {"message.timestamp.type=LogAppendTime"},
	"zstd":      {"compression.type=zstd"},
	"opened":    {"compression.type=uncompressed"},
	"strict":    {"max.message.bytes=600", "message.timestamp.before.max.ms=7200000", "max.decompressed.message.bytes=200"},
}

// recordRun remembers enough of what Kafka has answered to aim the next request
// at the edges.
type recordRun struct {
	*pair
	names     []string
	start     int64 // an hour ago, where record times begin
	ends      map[place]int64
	producers map[producerKey][]wire.Batch // accepted batches, oldest first
}

type place struct {
	topic     string
	partition int32
}

type producerKey struct {
	place
	id int64
}

func (p *pair) compareRecordAPIs() {
	r := &recordRun{
		pair: p, start: time.Now().Add(-time.Hour).UnixMilli(),
		ends: make(map[place]int64), producers: make(map[producerKey][]wire.Batch),
	}
	for name, configs := range recordTopics {
		r.names = append(r.names, name)
		p.createTopic(name, 2, configs...)
	}
	slices.Sort(r.names)
	offsets := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new(offsetsTopic)}}}
	r.topicIDs[offsetsTopic] = compare[*kmsg.MetadataResponse](p, offsets).Topics[0].TopicID
	p.repeat(40, r.fetch, r.listOffsets, r.offsetForLeaderEpoch, r.deleteRecords) // while all is empty
	p.repeat(2**steps, r.produce, r.produce, r.produce, r.produceIdempotently, r.produceIdempotently, r.produceIdempotently,
		r.fetch, r.fetch, r.fetch, r.listOffsets, r.listOffsets, r.offsetForLeaderEpoch, r.deleteRecords, r.produceWrongly)

	unanswerable := produceRequest("absent", r.batch())
	unanswerable.Acks = 0
	compare[kmsg.Response](p, unanswerable)
}

// createTopic makes a topic on both servers; each config is "name=value".
func (p *pair) createTopic(name string, partitions int32, configs ...string) [16]byte {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	created := compare[*kmsg.CreateTopicsResponse](p, &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{topic}}).Topics[0]
	harness.Must(p.t, wire.ErrorCode(created.ErrorCode).Err())
	p.settle()
	p.topicIDs[name] = created.TopicID
	return created.TopicID
}

func (r *recordRun) topics() []string { return some(r.pair, 2, append(r.names, "absent")...) }

func (r *recordRun) partitions() []int32 {
	return mostly(r.pair, some[int32](r.pair, 2, 0, 1), []int32{2}, []int32{-1, 0})
}

func (r *recordRun) time() int64 { return r.start + r.random.Int64N(1000) }

func (r *recordRun) epoch() int32 { return mostly(r.pair, pick[int32](r.pair, -1, 0), 1, -2) }

// batch returns a well-formed batch, which some topics will still refuse.
func (r *recordRun) batch() wire.Batch {
	var builder wire.BatchBuilder
	for range 1 + r.random.IntN(4) {
		var headers wire.Headers
		for i := range r.random.IntN(3) {
			headers.Add("h"+strconv.Itoa(i), pick(r.pair, nil, []byte("x")))
		}
		value := mostly(r.pair, strconv.AppendInt(nil, r.random.Int64(), 10), nil, []byte{}, bytes.Repeat([]byte("v"), 700))
		builder.Add(r.time(), mostly(r.pair, []byte("key"), nil, []byte{}), value, headers)
	}
	return r.finish(&builder)
}

func (r *recordRun) finish(builder *wire.BatchBuilder) wire.Batch {
	batch, err := builder.Finish(pick(r.pair, codecs...))
	harness.Must(r.t, err)
	return batch
}

// oddBatch returns a batch with one fault or oddity.
func (r *recordRun) oddBatch(topic string) []byte {
	batch := r.batch()
	overwrite := func(at int, bytes ...byte) []byte {
		copy(batch[at:], bytes)
		binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
		return batch
	}
	timed := func(at int64) []byte {
		var builder wire.BatchBuilder
		builder.Add(at, []byte("key"), []byte("value"), wire.Headers{})
		return r.finish(&builder)
	}
	mixed := func() []byte { // several faults, of two kinds, among valid records
		var builder wire.BatchBuilder
		for range 6 {
			builder.Add(r.time()+pick[int64](r.pair, 0, 0, -5, 5)*time.Hour.Milliseconds(), pick(r.pair, []byte("key"), nil), nil, wire.Headers{})
		}
		return r.finish(&builder)
	}
	return pick(r.pair,
		mixed,
		func() []byte {
			if topic != "opened" { // Where Kafka keeps the codec, it fails as it renumbers.
				return batch
			}
			return misnumbered(r.t, pick(r.pair, codecs[1:]...), r.time(), 0, pick[int32](r.pair, 0, 2, -1, 900), 2)
		},
		func() []byte { return overwrite(attributesAt+1, batch[attributesAt+1]|0x08) }, // LogAppendTime
		func() []byte { return []byte{} },
		func() []byte { return batch[:len(batch)-1] },
		func() []byte { return slices.Concat(batch, r.batch()) },
		func() []byte { batch[len(batch)-1]++; return batch },
		func() []byte { batch.SetBaseOffset(5); return batch },
		func() []byte { batch.SetLeaderEpoch(5); return batch },
		func() []byte { batch.SetProducer(99, 0, -1); return batch },
		func() []byte { return overwrite(attributesAt+1, batch[attributesAt+1]|0x20) }, // a control batch
		func() []byte { return overwrite(countAt, 0, 0, 0, 0) },
		func() []byte { return overwrite(lastOffsetDeltaAt, 0, 0, 0, 9) },
		func() []byte { return overwrite(maxTimestampAt, bytes.Repeat([]byte{0xff}, 8)...) },
		func() []byte { return timed(r.start - 5*time.Hour.Milliseconds()) },
		func() []byte { return timed(r.start + 5*time.Hour.Milliseconds()) },
	)()
}

func (r *recordRun) produce() {
	request := &kmsg.ProduceRequest{Version: r.version(wire.Produce), Acks: pick[int16](r.pair, 1, -1), TimeoutMillis: 60_000}
	for _, name := range r.topics() {
		topic := kmsg.ProduceRequestTopic{Topic: name, TopicID: r.topicIDs[name]}
		for _, partition := range r.partitions() {
			records := pick(r.pair, r.batch(), r.batch(), r.oddBatch(name))
			topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: partition, Records: records})
		}
		request.Topics = append(request.Topics, topic)
	}
	r.noteEnds(compare[*kmsg.ProduceResponse](r.pair, request))
}

// produceWrongly sends a request with one fault that is not in its batch's records.
func (r *recordRun) produceWrongly() {
	request := produceRequest("plain", batchOf(r.t, []byte("value")))
	request.Version, request.Topics[0].TopicID = r.version(wire.Produce), r.topicIDs["plain"]
	r.repeat(1,
		func() { request.Acks = pick[int16](r.pair, 2, -2) },
		func() { request.Topics[0].Topic, request.Topics[0].TopicID = offsetsTopic, r.topicIDs[offsetsTopic] },
		func() { request.Topics[0].Partitions[0].Records[magicAt] = 3 },
	)
	compare[kmsg.Response](r.pair, request)
}

func (r *recordRun) nameOf(id [16]byte) string {
	for name, known := range r.topicIDs {
		if known == id {
			return name
		}
	}
	return ""
}

func (r *recordRun) noteEnds(response *kmsg.ProduceResponse) {
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			at := place{cmp.Or(topic.Topic, r.nameOf(topic.TopicID)), partition.Partition}
			r.ends[at] = max(r.ends[at], partition.BaseOffset)
		}
	}
}

func (r *recordRun) produceIdempotently() {
	key := producerKey{place{pick(r.pair, "plain", "stamped", "zstd"), 0}, r.random.Int64N(2)}
	history, batch := r.producers[key], r.batch()
	if len(history) == 0 {
		batch.SetProducer(key.id, 1, 0)
	} else {
		last := history[len(history)-1]
		epoch, next := last.ProducerEpoch(), last.LastSequence()+1
		batch.SetProducer(key.id, mostly(r.pair, epoch, epoch-1, epoch+1), mostly(r.pair, next, 0, next+1, next-1))
		if r.random.IntN(4) == 0 {
			batch = pick(r.pair, history[max(0, len(history)-7):]...) // five are remembered
		}
	}
	request := produceRequest(key.topic, batch)
	request.Version, request.Acks, request.Topics[0].TopicID = r.version(wire.Produce), -1, r.topicIDs[key.topic]
	response := compare[*kmsg.ProduceResponse](r.pair, request)
	if result := response.Topics[0].Partitions[0]; result.ErrorCode == 0 && (len(history) == 0 || result.BaseOffset > r.ends[key.place]) {
		r.producers[key] = append(history, batch)
	}
	r.noteEnds(response)
}

// offset lands near the end of the log, on either side, or anywhere.
func (r *recordRun) offset(at place) int64 {
	return mostly(r.pair, r.ends[at]+r.random.Int64N(12)-7, -1, 0, r.random.Int64N(r.ends[at]+1))
}

func (r *recordRun) fetch() {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.IsolationLevel = r.version(wire.Fetch), pick[int8](r.pair, 0, 1)
	request.MinBytes, request.MaxWaitMillis, request.MaxBytes = pick[int32](r.pair, 0, 1, 1000), mostly[int32](r.pair, 0, -1, 2), mostly[int32](r.pair, 1<<20, 0, 1)
	request.SessionEpoch = mostly[int32](r.pair, -1, 0, 3)
	for _, name := range r.topics() {
		topic := kmsg.FetchRequestTopic{Topic: name, TopicID: r.topicIDs[name]}
		for _, index := range r.partitions() {
			partition := kmsg.NewFetchRequestTopicPartition()
			partition.Partition, partition.FetchOffset, partition.CurrentLeaderEpoch = index, r.offset(place{name, index}), r.epoch()
			partition.LastFetchedEpoch = mostly(r.pair, pick[int32](r.pair, -1, 0), 1, -2)
			partition.PartitionMaxBytes = pick[int32](r.pair, 1<<19, 1<<19, 0, 1, 300)
			if name == "zstd" && partition.PartitionMaxBytes == 300 {
				partition.PartitionMaxBytes = 1 // each server's compressor gives other sizes
			}
			topic.Partitions = append(topic.Partitions, partition)
		}
		request.Topics = append(request.Topics, topic)
	}
	compare[kmsg.Response](r.pair, request)
}

func (r *recordRun) listOffsets() {
	request := &kmsg.ListOffsetsRequest{Version: r.version(wire.ListOffsets), ReplicaID: -1, IsolationLevel: pick[int8](r.pair, 0, 1), TimeoutMillis: 60_000}
	for _, name := range r.topics() {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for _, index := range mostly(r.pair, r.partitions(), []int32{0, 0, 1}) {
			timestamp := pick(r.pair, -1, -2, -3, r.time(), r.time(), pick[int64](r.pair, -4, -5, -9, 0, 1<<60))
			if timestamp == -3 && index == 1 {
				timestamp = -1 // records are deleted there: see compareDepartures
			}
			if name == "stamped" {
				timestamp = pick[int64](r.pair, -1, -2, 1<<60) // its times are each server's own
			}
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: index, CurrentLeaderEpoch: r.epoch(), Timestamp: timestamp})
		}
		request.Topics = append(request.Topics, topic)
	}
	compare[kmsg.Response](r.pair, request)
}

func (r *recordRun) offsetForLeaderEpoch() {
	request := &kmsg.OffsetForLeaderEpochRequest{Version: r.version(wire.OffsetForLeaderEpoch), ReplicaID: -1}
	for _, name := range r.topics() {
		topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: name}
		for _, index := range r.partitions() {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
				Partition: index, CurrentLeaderEpoch: r.epoch(), LeaderEpoch: pick[int32](r.pair, 0, 0, 1, -1),
			})
		}
		request.Topics = append(request.Topics, topic)
	}
	compare[kmsg.Response](r.pair, request)
}

// deleteRecords leaves partition 0 whole, for the producers that live there.
func (r *recordRun) deleteRecords() {
	request := &kmsg.DeleteRecordsRequest{Version: r.version(wire.DeleteRecords), TimeoutMillis: 60_000}
	for _, name := range r.topics() {
		index := mostly[int32](r.pair, 1, 2)
		request.Topics = append(request.Topics, kmsg.DeleteRecordsRequestTopic{Topic: name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{
			{Partition: index, Offset: r.offset(place{name, index})},
		}})
	}
	compare[kmsg.Response](r.pair, request)
}
