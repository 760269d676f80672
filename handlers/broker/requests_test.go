package broker

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// Where a batch's header keeps the fields that tests falsify.
const (
	checksumAt     = 17
	attributesAt   = 21
	maxTimestampAt = 35
	countAt        = 57
)

// batchOf makes an uncompressed batch with a keyless record for each value.
func batchOf(t testing.TB, values ...string) wire.Batch {
	t.Helper()
	var builder wire.BatchBuilder
	for _, value := range values {
		builder.Add(time.Now().UnixMilli(), nil, []byte(value), wire.Headers{})
	}
	batch, err := builder.Finish(wire.Uncompressed)
	must(t, err)
	return batch
}

// batchAt makes a batch with a record for each time.
func batchAt(t testing.TB, codec wire.Codec, times ...int64) wire.Batch {
	t.Helper()
	var builder wire.BatchBuilder
	for _, at := range times {
		builder.Add(at, []byte("key"), []byte(strings.Repeat("value", 20)), wire.Headers{})
	}
	batch, err := builder.Finish(codec)
	must(t, err)
	return batch
}

func fromProducer(batch wire.Batch, id int64, epoch int16, sequence int32) wire.Batch {
	batch.SetProducer(id, epoch, sequence)
	return batch
}

// falsify overwrites header bytes and gives the batch a matching checksum.
func falsify(batch wire.Batch, at int, bytes ...byte) wire.Batch {
	copy(batch[at:], bytes)
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[attributesAt:], crc32.MakeTable(crc32.Castagnoli)))
	return batch
}

// batchesIn splits fetched records, which must be whole and sound.
func batchesIn(t testing.TB, records []byte) []wire.Batch {
	t.Helper()
	var batches []wire.Batch
	for len(records) > 0 {
		batch, rest, err := wire.NextBatch(records)
		must(t, err)
		must(t, batch.Verify())
		batches, records = append(batches, batch), rest
	}
	return batches
}

func valuesIn(t testing.TB, records []byte) string {
	t.Helper()
	var values []string
	for _, batch := range batchesIn(t, records) {
		for record, err := range batch.Records() {
			must(t, err)
			values = append(values, string(record.Value))
		}
	}
	return strings.Join(values, " ")
}

// newTopic describes a topic; each config is "name=value".
func newTopic(name string, partitions int32, configs ...string) kmsg.CreateTopicsRequestTopic {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: -1}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
	}
	return topic
}

func (c *connection) tryCreate(topics ...kmsg.CreateTopicsRequestTopic) []kmsg.CreateTopicsResponseTopic {
	c.t.Helper()
	return ask[*kmsg.CreateTopicsResponse](c, &kmsg.CreateTopicsRequest{Version: 7, Topics: topics}).Topics
}

// createTopic returns the new topic's id.
func (c *connection) createTopic(name string, partitions int32, configs ...string) [16]byte {
	c.t.Helper()
	created := c.tryCreate(newTopic(name, partitions, configs...))[0]
	expectCode(c.t, "creating "+name, created.ErrorCode, wire.None)
	return created.TopicID
}

func (c *connection) deleteTopic(name string) int16 {
	c.t.Helper()
	return ask[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{name}}).Topics[0].ErrorCode
}

// produceRequest sends the first batch to partition 0, the next to 1, and so on.
func produceRequest(topic string, acks int16, batches ...wire.Batch) *kmsg.ProduceRequest {
	request := &kmsg.ProduceRequest{Version: 12, Acks: acks, Topics: []kmsg.ProduceRequestTopic{{Topic: topic}}}
	for i, batch := range batches {
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, kmsg.ProduceRequestTopicPartition{Partition: int32(i), Records: batch})
	}
	return request
}

func (c *connection) tryProduce(topic string, batch wire.Batch) kmsg.ProduceResponseTopicPartition {
	c.t.Helper()
	return ask[*kmsg.ProduceResponse](c, produceRequest(topic, acksAll, batch)).Topics[0].Partitions[0]
}

// produce writes one batch to each of the first partitions, and returns the first's offset.
func (c *connection) produce(topic string, batches ...wire.Batch) int64 {
	c.t.Helper()
	results := ask[*kmsg.ProduceResponse](c, produceRequest(topic, acksAll, batches...)).Topics[0].Partitions
	for _, result := range results {
		expectCode(c.t, "producing to "+topic, result.ErrorCode, wire.None)
	}
	return results[0].BaseOffset
}

// fetchRequest reads partition 0 from the first offset, 1 from the next, and so on.
func fetchRequest(topic string, offsets ...int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.MinBytes, request.MaxBytes = 12, 1, 50<<20
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic}}
	for i, offset := range offsets {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = int32(i), offset, 50<<20
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, partition)
	}
	return request
}

// longPoll would outlast the test if nothing ended it.
func longPoll(topic string, offsets ...int64) *kmsg.FetchRequest {
	request := fetchRequest(topic, offsets...)
	request.MaxWaitMillis = int32(time.Hour.Milliseconds())
	return request
}

func (c *connection) fetch(topic string, offset int64) kmsg.FetchResponseTopicPartition {
	c.t.Helper()
	return ask[*kmsg.FetchResponse](c, fetchRequest(topic, offset)).Topics[0].Partitions[0]
}

func listOffsetsRequest(version int16, topic string, timestamp int64) *kmsg.ListOffsetsRequest {
	partition := kmsg.NewListOffsetsRequestTopicPartition()
	partition.Timestamp = timestamp
	return &kmsg.ListOffsetsRequest{Version: version, ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}},
	}}
}

func (c *connection) listOffset(topic string, timestamp int64) kmsg.ListOffsetsResponseTopicPartition {
	c.t.Helper()
	return ask[*kmsg.ListOffsetsResponse](c, listOffsetsRequest(10, topic, timestamp)).Topics[0].Partitions[0]
}

func (c *connection) deleteRecords(topic string, offset int64) kmsg.DeleteRecordsResponseTopicPartition {
	c.t.Helper()
	return ask[*kmsg.DeleteRecordsResponse](c, &kmsg.DeleteRecordsRequest{Version: 2, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: offset}}},
	}}).Topics[0].Partitions[0]
}

func metadataRequest(version int16, create bool, topics ...string) *kmsg.MetadataRequest {
	request := &kmsg.MetadataRequest{Version: version, AllowAutoTopicCreation: create}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return request
}

func (c *connection) describeTopic(name string) kmsg.MetadataResponseTopic {
	c.t.Helper()
	return ask[*kmsg.MetadataResponse](c, metadataRequest(12, false, name)).Topics[0]
}

// ordinaryTopics joins the names in a response, leaving out internal topics.
func ordinaryTopics(response *kmsg.MetadataResponse) string {
	var names []string
	for _, topic := range response.Topics {
		names = append(names, *topic.Topic)
	}
	return strings.Join(slices.DeleteFunc(names, isInternal), " ")
}
