package broker

// DescribeLogDirs, v0-4. The data directory is the one log directory. As in Kafka, a partition's size is that of its
// log files, and one that does not exist is left out.

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

func (b *Broker) describeLogDirs(_ *dispatch.Call, request *kmsg.DescribeLogDirsRequest) kmsg.Response {
	directory := kmsg.DescribeLogDirsResponseDir{Dir: b.config.Directory, TotalBytes: unknown, UsableBytes: unknown}
	if absolute, err := filepath.Abs(directory.Dir); err == nil {
		directory.Dir = absolute
	}
	if space, known := b.store.Space(); known {
		directory.TotalBytes, directory.UsableBytes = space.Total, space.Free
	}

	wanted := make(map[string][]int32, len(request.Topics))
	for _, topic := range request.Topics {
		wanted[topic.Topic] = append(wanted[topic.Topic], topic.Partitions...)
	}
	if request.Topics == nil {
		for _, topic := range b.store.Topics() {
			for index := range topic.Partitions {
				wanted[topic.Name] = append(wanted[topic.Name], int32(index))
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if sizes := sizesOf(b.store.Topic(name), wanted[name]); len(sizes) > 0 {
			directory.Topics = append(directory.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: name, Partitions: sizes})
		}
	}
	return &kmsg.DescribeLogDirsResponse{Dirs: []kmsg.DescribeLogDirsResponseDir{directory}}
}

// sizesOf takes a topic that may be nil, and sorts the indexes.
func sizesOf(topic *storage.Topic, indexes []int32) (sizes []kmsg.DescribeLogDirsResponseDirTopicPartition) {
	slices.Sort(indexes)
	for _, index := range slices.Compact(indexes) {
		if log, err := findLog(topic, index, unknown); err == nil {
			sizes = append(sizes, kmsg.DescribeLogDirsResponseDirTopicPartition{Partition: index, Size: log.Bytes()})
		}
	}
	return sizes
}
