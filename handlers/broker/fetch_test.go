package broker

import (
	"bytes"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func (s *server) awaitWaitingFetches(t testing.TB, count int) {
	t.Helper()
	eventually(t, strconv.Itoa(count)+" fetches wait", func() bool { return s.broker.Stats().WaitingFetches == count })
}

func TestFetchAtEveryVersion(t *testing.T) {
	c := startServer(t).dial(t)
	id := c.createTopic("t", 2)
	c.produce("t", batchOf(t, "a"))
	c.produce("t", batchOf(t, "b", "c"))
	c.deleteRecords("t", 1)
	for _, version := range servedVersions(wire.Fetch) {
		request := fetchRequest("t", 2, 0, 0)
		request.Version, request.Topics[0].TopicID = version, id
		request.SessionEpoch = openingEpoch
		response := ask[*kmsg.FetchResponse](c, request)
		expect(t, "session", response.SessionID != 0, version >= 7)

		partitions := response.Topics[0].Partitions
		full, empty, absent := partitions[0], partitions[1], partitions[2]
		expect(t, "from the batch that holds the offset", valuesIn(t, full.RecordBatches), "b c")
		expect(t, "high watermark", full.HighWatermark, 3)
		expect(t, "last stable offset", full.LastStableOffset, 3)
		expect(t, "preferred replica", full.PreferredReadReplica, -1)
		if version >= 5 {
			expect(t, "log start", full.LogStartOffset, 1)
		}
		expectCode(t, "at the end", empty.ErrorCode, wire.None)
		expectCode(t, "unknown partition", absent.ErrorCode, wire.UnknownTopicOrPartition)
		for _, partition := range partitions[1:] {
			expect(t, "records are empty, not null", partition.RecordBatches != nil && len(partition.RecordBatches) == 0, true)
		}
	}
}

func TestFetchLimitsSpareOnlyTheFirstBatch(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 3)
	for _, value := range []string{"a", "b"} {
		c.produce("t", batchOf(t, value), batchOf(t, value), batchOf(t, value))
	}
	size := int32(len(batchOf(t, "a")))
	for _, test := range []struct {
		total, each int32
		want        string
	}{
		{1, 1, "|a|"},
		{0, 0, "|a|"},
		{-1, -1, "|a|"},
		{100 * size, size - 1, "|a|"},
		{100 * size, 2*size - 1, "|a|a"},
		{3*size + 30, 100 * size, "|a b|a"},
	} {
		request := fetchRequest("t", 2, 0, 0)
		request.MaxBytes = test.total
		for i := range request.Topics[0].Partitions {
			request.Topics[0].Partitions[i].PartitionMaxBytes = test.each
		}
		var got []string
		for _, partition := range ask[*kmsg.FetchResponse](c, request).Topics[0].Partitions {
			got = append(got, valuesIn(t, partition.RecordBatches))
		}
		expect(t, "records", strings.Join(got, "|"), test.want)
	}
}

func TestServerCapsAFetch(t *testing.T) {
	c := startServer(t, func(config *Config) { config.MaxFetchBytes = 100 }).dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchOf(t, "a"))
	c.produce("t", batchOf(t, "b"))
	expect(t, "records", valuesIn(t, c.fetch("t", 0).RecordBatches), "a")
}

func TestFetchMixesCopiedAndSentRegions(t *testing.T) {
	s := startServer(t, onRealDisk(t), func(config *Config) { config.Fsync = FsyncNever })
	c := s.dial(t)
	var batches []wire.Batch
	for i := range 80 { // small and large in turn, and more small ones than one reply copies
		size := []int{maxInlineRegionBytes - 100, 10, maxInlineRegionBytes - 100, 100_000}[i%4]
		batches = append(batches, batchOf(t, strings.Repeat(string(rune('!'+i)), size)))
		batches[i].SetLeaderEpoch(0)
	}
	id := c.createTopic("t", int32(len(batches)))
	c.produce("t", batches...)
	for _, version := range []int16{4, 11, 17} {
		request := fetchRequest("t", make([]int64, len(batches))...)
		request.Version, request.Topics[0].TopicID = version, id
		partitions := ask[*kmsg.FetchResponse](c, request).Topics[0].Partitions
		for i, batch := range batches {
			expect(t, "partition "+strconv.Itoa(i), bytes.Equal(partitions[i].RecordBatches, batch), true)
		}
	}
}

func TestWideFetchHoldsFewFilesAndLeavesTheRestForTheNext(t *testing.T) {
	c := startServer(t).dial(t)
	batches := make([]wire.Batch, maxFileRegions+2)
	for i := range batches {
		batches[i] = batchOf(t, strings.Repeat("a", maxInlineRegionBytes))
	}
	c.createTopic("t", int32(len(batches)))
	c.produce("t", batches...)
	offsets := make([]int64, len(batches))
	for _, want := range []int{maxFileRegions, 2} {
		filled := 0
		for i, partition := range ask[*kmsg.FetchResponse](c, fetchRequest("t", offsets...)).Topics[0].Partitions {
			expect(t, "high watermark", partition.HighWatermark, 1)
			if len(partition.RecordBatches) > 0 {
				filled++
				offsets[i]++
			}
		}
		expect(t, "partitions with records", filled, want)
	}
}

func TestFetchGivesBackEveryFile(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	before := s.disk.OpenFiles()
	c.createTopic("t", 2)
	c.produce("t", batchOf(t, "small"), batchOf(t, strings.Repeat("large", maxInlineRegionBytes)))
	ask[*kmsg.FetchResponse](c, fetchRequest("t", 0, 0))
	greedy := longPoll("t", 0, 0)
	greedy.MinBytes = 10 << 20
	c.send(greedy)
	s.awaitWaitingFetches(t, 1)
	expectCode(t, "delete", s.dial(t).deleteTopic("t"), wire.None)
	receive[*kmsg.FetchResponse](c)
	eventually(t, "the topic's files are closed", func() bool { return s.disk.OpenFiles() == before })
}

func TestFetchErrorsAreAnsweredAtOnce(t *testing.T) {
	c := startServer(t).dial(t)
	id := c.createTopic("t", 1)
	c.produce("t", batchOf(t, "a", "b"))
	c.deleteRecords("t", 1)
	withEpoch := func(epoch int32) *kmsg.FetchRequest {
		request := longPoll("t", 1)
		request.Topics[0].Partitions[0].CurrentLeaderEpoch = epoch
		return request
	}
	strangeID := longPoll("", 0)
	strangeID.Version = 13
	id[0]++
	strangeID.Topics[0].TopicID = id

	for want, requests := range map[wire.ErrorCode][]*kmsg.FetchRequest{
		wire.None:                    {withEpoch(0), withEpoch(-2), fetchRequest("t", 2)},
		wire.OffsetOutOfRange:        {longPoll("t", 3), longPoll("t", 0), longPoll("t", -1)},
		wire.UnknownTopicOrPartition: {longPoll("absent", 0)},
		wire.UnknownLeaderEpoch:      {withEpoch(1)},
		wire.UnknownTopicID:          {strangeID},
	} {
		for _, request := range requests {
			topic := ask[*kmsg.FetchResponse](c, request).Topics[0]
			expectCode(t, "code", topic.Partitions[0].ErrorCode, want)
			expect(t, "echoed id", topic.TopicID, request.Topics[0].TopicID)
		}
	}
	expect(t, "no partitions", len(ask[*kmsg.FetchResponse](c, longPoll("t")).Topics[0].Partitions), 0)
	incremental := longPoll("t", 2)
	incremental.SessionID, incremental.SessionEpoch = 7, 1
	expectCode(t, "session", ask[*kmsg.FetchResponse](c, incremental).ErrorCode, wire.FetchSessionIDNotFound)
}

func TestLongPollsOutnumberingTheWorkersAreWokenByOneProduce(t *testing.T) {
	s := startServer(t)
	producer := s.dial(t)
	producer.createTopic("t", 2)
	consumers := make([]*connection, 50)
	for i := range consumers {
		consumers[i] = s.dial(t)
		consumers[i].send(longPoll("t", 0, 0))
	}
	s.awaitWaitingFetches(t, len(consumers))
	producer.produce("t", batchOf(t, "a"))
	for _, consumer := range consumers {
		expect(t, "records", valuesIn(t, receive[*kmsg.FetchResponse](consumer).Topics[0].Partitions[0].RecordBatches), "a")
	}
	expect(t, "watched", s.broker.watchedPartitions.Load(), 0)
}

func TestLongPollMissesNoAppend(t *testing.T) {
	s := startServer(t)
	producer, consumer := s.dial(t), s.dial(t)
	producer.createTopic("t", 1)
	for offset := range int64(1000) { // the two requests race
		consumer.send(longPoll("t", offset))
		ask[*kmsg.ProduceResponse](producer, produceRequest("t", acksLeader, batchOf(t, "a")))
		expect(t, "high watermark", receive[*kmsg.FetchResponse](consumer).Topics[0].Partitions[0].HighWatermark, offset+1)
	}
}

func TestLongPollWaitsForMinBytes(t *testing.T) {
	s := startServer(t)
	producer, consumer := s.dial(t), s.dial(t)
	producer.createTopic("t", 1)
	request := longPoll("t", 0)
	request.MinBytes = int32(3 * len(batchOf(t, "a")))
	consumer.send(request)
	s.awaitWaitingFetches(t, 1)
	for _, value := range []string{"a", "b", "c"} {
		producer.produce("t", batchOf(t, value))
	}
	expect(t, "records", valuesIn(t, receive[*kmsg.FetchResponse](consumer).Topics[0].Partitions[0].RecordBatches), "a b c")
}

func TestLongPollEndsAtMaxWaitWithWhatThereIs(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchOf(t, "a"))
	request := fetchRequest("t", 0)
	request.MinBytes, request.MaxWaitMillis = 1000, 50
	start := time.Now()
	expect(t, "records", valuesIn(t, ask[*kmsg.FetchResponse](c, request).Topics[0].Partitions[0].RecordBatches), "a")
	expect(t, "it waited", time.Since(start) >= 45*time.Millisecond, true)
}

func TestLongPollEndsWithItsTopicItsPeerOrTheServer(t *testing.T) {
	s := startServer(t)
	admin := s.dial(t)
	admin.createTopic("kept", 1)
	byID := longPoll("", 0)
	byID.Version, byID.Topics[0].TopicID = 17, admin.createTopic("deleted", 1)
	named, identified, leaving, staying := s.dial(t), s.dial(t), s.dial(t), s.dial(t)
	named.send(longPoll("deleted", 0))
	identified.send(byID)
	leaving.send(longPoll("kept", 0))
	staying.send(longPoll("kept", 0))
	s.awaitWaitingFetches(t, 4)

	admin.deleteTopic("deleted")
	expectCode(t, "by name", receive[*kmsg.FetchResponse](named).Topics[0].Partitions[0].ErrorCode, wire.UnknownTopicOrPartition)
	expectCode(t, "by id", receive[*kmsg.FetchResponse](identified).Topics[0].Partitions[0].ErrorCode, wire.UnknownTopicID)
	must(t, leaving.socket.Close())
	s.awaitWaitingFetches(t, 1)
	must(t, s.stop())
	expectCode(t, "at a stop", receive[*kmsg.FetchResponse](staying).Topics[0].Partitions[0].ErrorCode, wire.None)
}

func TestLongPollPastTheWatchLimitIsAnsweredAtOnce(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("t", 1)
	s.broker.watchedPartitions.Store(maxWatchedPartitions)
	expectCode(t, "code", ask[*kmsg.FetchResponse](c, longPoll("t", 0)).Topics[0].Partitions[0].ErrorCode, wire.None)
	expect(t, "watched", s.broker.watchedPartitions.Load(), maxWatchedPartitions)
}
