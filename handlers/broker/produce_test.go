package broker

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

var allCodecs = []wire.Codec{wire.Uncompressed, wire.Gzip, wire.Snappy, wire.LZ4, wire.Zstd}

func TestProduceAtEveryVersion(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	id := c.createTopic("t", 1)
	next := int64(0)
	for _, version := range servedVersions(wire.Produce) {
		request := produceRequest("t", acksLeader, batchOf(t, "a", "b"))
		request.Version, request.Topics[0].TopicID = version, id
		if version < 3 {
			old := s.dial(t)
			old.send(request)
			old.expectClosed()
			continue
		}
		result := ask[*kmsg.ProduceResponse](c, request).Topics[0].Partitions[0]
		expectCode(t, "code", result.ErrorCode, wire.None)
		expect(t, "offset", result.BaseOffset, next)
		expect(t, "append time", result.LogAppendTime, -1)
		next += 2
	}
	expect(t, "end", c.listOffset("t", latestOffset).Offset, 22)
}

// A refusal once carried offset 0, which clients took for a success.
func TestRefusedProduceHasNoOffsetAndWritesNothing(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	c.createTopic("compacted", 1, "cleanup.policy=compact")
	c.createTopic("small", 1, "max.message.bytes=100")
	c.createTopic("closed", 1, "max.message.bytes=0")
	c.createTopic("recent", 1, "message.timestamp.before.max.ms=60000")
	c.createTopic("short", 1, "max.decompressed.message.bytes=50")
	now := time.Now().UnixMilli()
	damaged, moved := batchOf(t, "a"), batchOf(t, "a")
	damaged[len(damaged)-2]++
	moved.SetBaseOffset(7)

	for _, test := range []struct {
		name, topic string
		batch       wire.Batch
		want        wire.ErrorCode
	}{
		{"no batch", "t", nil, wire.InvalidRecord},
		{"two batches", "t", slices.Concat(batchOf(t, "a"), batchOf(t, "b")), wire.InvalidRecord},
		{"base offset", "t", moved, wire.InvalidRecord},
		{"wrong count", "t", falsify(batchOf(t, "a"), countAt, 0, 0, 0, 2), wire.InvalidRecord},
		{"control batch", "t", falsify(batchOf(t, "a"), attributesAt, 0, 0x20), wire.InvalidRecord},
		{"transaction", "t", falsify(fromProducer(batchOf(t, "a"), 1, 0, 0), attributesAt, 0, 0x10), wire.TransactionalIDAuthorizationFailed},
		{"negative sequence", "t", fromProducer(batchOf(t, "a"), 1, 0, -1), wire.InvalidRecord},
		{"checksum", "t", damaged, wire.CorruptMessage},
		{"no key", "compacted", batchOf(t, "a"), wire.InvalidRecord},
		{"too large", "small", batchOf(t, strings.Repeat("a", 100)), wire.MessageTooLarge},
		{"a limit of zero", "closed", batchOf(t, "a"), wire.MessageTooLarge},
		{"above the default limit", "t", batchOf(t, strings.Repeat("a", 1048588)), wire.MessageTooLarge},
		{"large record", "short", batchAt(t, wire.Gzip, now), wire.InvalidRecord},
		{"too old", "recent", batchAt(t, wire.Gzip, now, now-time.Hour.Milliseconds()), wire.InvalidTimestamp},
		{"too new", "t", batchAt(t, wire.Uncompressed, now+2*time.Hour.Milliseconds()), wire.InvalidTimestamp},
		{"unknown topic", "absent", batchOf(t, "a"), wire.UnknownTopicOrPartition},
	} {
		result := c.tryProduce(test.topic, test.batch)
		expectCode(t, test.name, result.ErrorCode, test.want)
		expect(t, test.name+": offset", result.BaseOffset, -1)
		expect(t, test.name+": append time", result.LogAppendTime, -1)
		expect(t, test.name+": explained", result.ErrorMessage != nil, true)
		expect(t, test.name+": nothing written", c.listOffset(test.topic, latestOffset).Offset <= 0, true)
	}

	oldZstd := produceRequest("t", acksLeader, batchAt(t, wire.Zstd, now))
	oldZstd.Version = 6
	expectCode(t, "zstd", ask[*kmsg.ProduceResponse](c, oldZstd).Topics[0].Partitions[0].ErrorCode, wire.UnsupportedCompressionType)
	twoAcks := produceRequest("t", 2, batchOf(t, "a"))
	expectCode(t, "acks", ask[*kmsg.ProduceResponse](c, twoAcks).Topics[0].Partitions[0].ErrorCode, wire.InvalidRequiredAcks)
}

func TestProduceAnswersEachPartitionInRequestOrder(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 2)
	request := produceRequest("t", acksAll, batchOf(t, "a"), nil, batchOf(t, "c"))
	slices.Reverse(request.Topics[0].Partitions)
	request.Topics = append(produceRequest("absent", acksAll, batchOf(t, "d")).Topics, request.Topics...)

	var answers []string
	for _, topic := range ask[*kmsg.ProduceResponse](c, request).Topics {
		for _, partition := range topic.Partitions {
			answers = append(answers, topic.Topic+"/"+strconv.Itoa(int(partition.Partition))+"="+strconv.Itoa(int(partition.ErrorCode)))
		}
	}
	expect(t, "answers", strings.Join(answers, " "), "absent/0=3 t/2=3 t/1=87 t/0=0")
}

func TestPipelinedProducesAreAppendedAndAnsweredInOrder(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	var values []string
	for i := range 500 {
		values = append(values, strconv.Itoa(i))
		c.send(produceRequest("t", []int16{acksAll, acksAll, acksLeader}[i%3], batchOf(t, values[i])))
	}
	for i := range values {
		expect(t, "offset", receive[*kmsg.ProduceResponse](c).Topics[0].Partitions[0].BaseOffset, int64(i))
	}
	expect(t, "log", valuesIn(t, c.fetch("t", 0).RecordBatches), strings.Join(values, " "))
}

// A proxy once waited for replies to these, until its queue was full.
func TestAcksZeroIsNeverAnswered(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	request := produceRequest("t", acksNone, batchOf(t, "a"))
	for range 10_000 {
		c.send(request)
	}
	expect(t, "the next reply", *c.describeTopic("t").Topic, "t")
	expect(t, "end", c.listOffset("t", latestOffset).Offset, 10_000)
}

func TestFailedAcksZeroClosesTheConnectionAfterEarlierReplies(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	c.send(produceRequest("t", acksAll, batchOf(t, "a")))
	c.send(produceRequest("absent", acksNone, batchOf(t, "b")))
	expectCode(t, "the earlier request", receive[*kmsg.ProduceResponse](c).Topics[0].Partitions[0].ErrorCode, wire.None)
	c.expectClosed()
}

func TestBatchIsStoredAsSentButForOffsetAndEpoch(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	for i, codec := range allCodecs {
		batch := batchAt(t, codec, 1000, 2000)
		batch.SetLeaderEpoch(int32(i) - 1)
		offset := c.produce("t", batch)
		batch.SetBaseOffset(int64(2 * i))
		batch.SetLeaderEpoch(0)
		expect(t, codec.String(), bytes.Equal(c.fetch("t", offset).RecordBatches, batch), true)
	}
}

// Older sarama leaves it at -1, which broke lookups by time and retention.
func TestUnsetMaxTimestampIsRecomputed(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	now := time.Now().UnixMilli()
	for _, codec := range allCodecs {
		topic := codec.String()
		c.createTopic(topic, 1)
		c.produce(topic, falsify(batchAt(t, codec, now-30, now-10, now-20), maxTimestampAt, bytes.Repeat([]byte{0xff}, 8)...))
		must(t, s.broker.store.Maintain())

		expect(t, "stored time", batchesIn(t, c.fetch(topic, 0).RecordBatches)[0].MaxTimestamp(), now-10)
		expect(t, "offset by time", c.listOffset(topic, now-15).Offset, 1)
	}
}

// With -1 in the reply, librdkafka reported the producer's own time.
func TestLogAppendTimeIsTheSameInTheReplyAndTheLog(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1, "message.timestamp.type=LogAppendTime", "message.timestamp.before.max.ms=1")
	before := time.Now().UnixMilli()
	stamped := c.tryProduce("t", fromProducer(batchAt(t, wire.LZ4, 1000, 2000), 5, 0, 0)).LogAppendTime
	expect(t, "the time is now", before <= stamped && stamped <= time.Now().UnixMilli(), true)

	stored := batchesIn(t, c.fetch("t", 0).RecordBatches)[0]
	expect(t, "attribute", stored.IsLogAppendTime(), true)
	expect(t, "stored time", stored.MaxTimestamp(), stamped)
	eventually(t, "the clock moves", func() bool { return time.Now().UnixMilli() > stamped })
	expect(t, "a retry's time", c.tryProduce("t", fromProducer(batchAt(t, wire.LZ4, 1000, 2000), 5, 0, 0)).LogAppendTime, stamped)
}

func TestTopicCodecReplacesTheProducers(t *testing.T) {
	c := startServer(t).dial(t)
	for name, want := range storedCodecs {
		c.createTopic(name, 1, "compression.type="+name)
		for i, codec := range allCodecs {
			sent := fromProducer(batchAt(t, codec, 2000, 1000), 9, 1, int32(2*i))
			records := c.fetch(name, c.produce(name, sent)).RecordBatches
			stored := batchesIn(t, records)[0]
			expect(t, "codec", stored.Codec(), want)
			expect(t, "values", valuesIn(t, records), valuesIn(t, sent))
			expect(t, "header", [4]int64{stored.MaxTimestamp(), stored.ProducerID(), int64(stored.ProducerEpoch()), int64(stored.BaseSequence())}, [4]int64{2000, 9, 1, int64(2 * i)})
		}
	}
	c.createTopic("small", 1, "compression.type=uncompressed", "max.message.bytes=300")
	expectCode(t, "too large once opened", c.tryProduce("small", batchAt(t, wire.Zstd, 1, 2, 3, 4)).ErrorCode, wire.MessageTooLarge)
}

func TestRequestNamingTooManyPartitionsLosesItsConnection(t *testing.T) {
	s := startServer(t)
	s.dial(t).createTopic("t", 1)
	batches := make([]wire.Batch, maxFetchEntries+1)
	batches[0] = batchOf(t, "a")
	fetch := fetchRequest("t", make([]int64, len(batches))...)
	fetch.Version = 4 // the most compact, which stays within the limit on its frame
	for _, request := range []kmsg.Request{produceRequest("t", acksLeader, batches...), fetch} {
		c := s.dial(t)
		c.send(request)
		c.expectClosed()
	}
	expect(t, "end", s.dial(t).listOffset("t", latestOffset).Offset, 0)
}
