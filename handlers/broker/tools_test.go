package broker

import (
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/journal"
	"github.com/headgate-kafka/headgate/wire"
)

// Kafka is the judge of these APIs in the differential test. This file has what that cannot reach.

func TestLogDirectoryAtEveryVersion(t *testing.T) {
	s := startServer(t, onRealDisk(t))
	c, batch := s.dial(t), batchOf(t, "a")
	c.createTopic("t", 1)
	c.produce("t", batch)
	for _, version := range servedVersions(wire.DescribeLogDirs) {
		directory := ask[*kmsg.DescribeLogDirsResponse](c, &kmsg.DescribeLogDirsRequest{Version: version}).Dirs[0]
		expect(t, "path", directory.Dir, filepath.Clean(s.config.Directory))
		expect(t, "size", directory.Topics[0].Partitions[0].Size, int64(len(batch)))
		expect(t, "space is known", directory.UsableBytes > 0 && directory.UsableBytes < directory.TotalBytes, version >= 4)
	}
}

func TestEachStartIsANewQuorumEpoch(t *testing.T) {
	s := startServer(t, func(config *Config) { config.NodeID = 7 })
	request := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: metadataTopic, Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)},
	}}
	for epoch := range int32(2) {
		quorum := ask[*kmsg.DescribeQuorumResponse](s.dial(t), request).Topics[0].Partitions[0]
		expect(t, "leader and epoch", [...]int32{quorum.LeaderID, quorum.LeaderEpoch}, [...]int32{7, epoch + 1})
		s.restart(t)
	}
}

func TestMetadataMakesTheOffsetsTopicOnlyWhereItMayMakeTopics(t *testing.T) {
	for allowed, want := range map[bool]wire.ErrorCode{true: wire.None, false: wire.UnknownTopicOrPartition} {
		c := startServer(t, func(config *Config) { config.AutoCreateTopics, config.DefaultPartitions = allowed, 3 }).dial(t)
		topic := ask[*kmsg.MetadataResponse](c, metadataRequest(12, true, journal.Topic)).Topics[0]
		expectCode(t, "code", topic.ErrorCode, want)
		expect(t, "it has the journal's one partition", len(topic.Partitions) == 1, allowed)
	}
}
