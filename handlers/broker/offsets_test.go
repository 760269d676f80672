package broker

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// Java throws on a match without its record's time, and takes any offset for a match.
func TestListOffsetsByTimeAndPosition(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchAt(t, wire.Gzip, 100, 300, 200))
	c.produce("t", batchAt(t, wire.Snappy, 250, 900, 400))
	for timestamp, want := range map[int64][2]int64{
		latestOffset:        {6, -1},
		earliestOffset:      {0, -1},
		greatestTimestamp:   {4, 900},
		earliestLocalOffset: {0, -1},
		latestTieredOffset:  {-1, -1},
		0:                   {0, 100},
		150:                 {1, 300},
		301:                 {4, 900},
		900:                 {4, 900},
		901:                 {-1, -1},
	} {
		result := c.listOffset("t", timestamp)
		expectCode(t, "code", result.ErrorCode, wire.None)
		expect(t, "offset and time for "+strconv.FormatInt(timestamp, 10), [2]int64{result.Offset, result.Timestamp}, want)
	}
}

func TestListOffsetsAtEveryVersion(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchOf(t, "a", "b"))
	for _, version := range servedVersions(wire.ListOffsets) {
		result := ask[*kmsg.ListOffsetsResponse](c, listOffsetsRequest(version, "t", latestOffset)).Topics[0].Partitions[0]
		if version == 0 {
			result.Offset = result.OldStyleOffsets[0]
		}
		expect(t, "end", result.Offset, 2)
		greatest := ask[*kmsg.ListOffsetsResponse](c, listOffsetsRequest(version, "t", greatestTimestamp)).Topics[0].Partitions[0]
		expect(t, "-3 is refused", greatest.ErrorCode == int16(wire.UnsupportedVersion), version < 7)
	}
}

func TestListOffsetsErrors(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	twice, ahead := listOffsetsRequest(10, "t", latestOffset), listOffsetsRequest(10, "t", latestOffset)
	behind := listOffsetsRequest(10, "t", latestOffset)
	behind.Topics[0].Partitions[0].CurrentLeaderEpoch = -2
	twice.Topics = append(twice.Topics, twice.Topics[0])
	ahead.Topics[0].Partitions[0].CurrentLeaderEpoch = 1
	for want, request := range map[wire.ErrorCode]*kmsg.ListOffsetsRequest{
		wire.InvalidRequest:          twice,
		wire.UnknownLeaderEpoch:      ahead,
		wire.FencedLeaderEpoch:       behind,
		wire.UnknownTopicOrPartition: listOffsetsRequest(10, "absent", latestOffset),
	} {
		result := ask[*kmsg.ListOffsetsResponse](c, request).Topics[0].Partitions[0]
		expectCode(t, "code", result.ErrorCode, want)
		expect(t, "offset, time and epoch", [3]int64{result.Offset, result.Timestamp, int64(result.LeaderEpoch)}, [3]int64{-1, -1, -1})
	}
}

func TestDeleteRecordsMovesTheStartForGood(t *testing.T) {
	s := startServer(t)
	c := s.dial(t)
	c.createTopic("t", 1)
	c.createTopic("compacted", 1, "cleanup.policy=compact")
	c.produce("t", batchAt(t, wire.Uncompressed, 100, 200, 300))
	expect(t, "start", c.deleteRecords("t", 2).LowWatermark, 2)
	expect(t, "start after an earlier offset", c.deleteRecords("t", 1).LowWatermark, 2)
	expect(t, "a lookup by time skips them", c.listOffset("t", 0).Offset, 2)
	expectCode(t, "past the end", c.deleteRecords("t", 4).ErrorCode, wire.OffsetOutOfRange)
	expectCode(t, "negative", c.deleteRecords("t", -2).ErrorCode, wire.OffsetOutOfRange)
	expectCode(t, "compacted", c.deleteRecords("compacted", 0).ErrorCode, wire.PolicyViolation)
	expect(t, "start of an unknown topic", c.deleteRecords("absent", 0).LowWatermark, -1)
	expect(t, "start once emptied", c.deleteRecords("t", latestOffset).LowWatermark, 3)

	s.restartOn(t, s.disk.AfterPowerCut(1))
	expect(t, "start after a power cut", s.dial(t).listOffset("t", earliestOffset).Offset, 3)
}

func TestOffsetForLeaderEpoch(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchOf(t, "a", "b"))
	type query = kmsg.OffsetForLeaderEpochRequestTopicPartition
	for _, test := range []struct {
		asked query
		want  [3]int64
	}{
		{query{CurrentLeaderEpoch: -1}, [3]int64{0, 0, 2}},
		{query{LeaderEpoch: 1}, [3]int64{0, -1, -1}},
		{query{LeaderEpoch: -1}, [3]int64{0, -1, -1}},
		{query{CurrentLeaderEpoch: 1}, [3]int64{int64(wire.UnknownLeaderEpoch), -1, -1}},
		{query{Partition: 1}, [3]int64{int64(wire.UnknownTopicOrPartition), -1, -1}},
	} {
		result := ask[*kmsg.OffsetForLeaderEpochResponse](c, &kmsg.OffsetForLeaderEpochRequest{Version: 2, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: "t", Partitions: []query{test.asked}},
		}}).Topics[0].Partitions[0]
		expect(t, "code, epoch and end", [3]int64{int64(result.ErrorCode), int64(result.LeaderEpoch), result.EndOffset}, test.want)
	}
}
