//go:build interop

package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// toolRun asks what consoles and Kafka's tools ask. It comes first, while both servers hold the same bytes.
type toolRun struct{ *pair }

func (p *pair) compareToolAPIs() {
	p.createTopic("sized", 3)
	p.createTopic("paged", 5)
	compare[kmsg.Response](p, produceRequest("sized", batchOf(p.t, []byte("value"))))
	for _, version := range p.versions[wire.ElectLeaders] {
		for _, topics := range [][]kmsg.ElectLeadersRequestTopic{nil, {}, {{Topic: "sized"}}} {
			compare[kmsg.Response](p, &kmsg.ElectLeadersRequest{Version: version, ElectionType: 2, TimeoutMillis: 60_000, Topics: topics})
		}
	}
	r := toolRun{p}
	p.repeat(*steps/3, r.describeLogDirs, r.describeTopicPartitions, r.describeTopicPartitions, r.describeQuorum,
		r.listPartitionReassignments, r.electLeaders, r.listConfigResources)
}

func (r toolRun) name() string {
	return pick(r.pair, "sized", "paged", "paged", barrierTopic, "absent", "not legal") // An empty one makes Kafka 4.4 fail.
}

// items returns a list that is null, empty or made of topics and their partitions.
func items[Item any](r toolRun, item func(topic string, partitions []int32) Item) []Item {
	list := []Item{}
	for _, name := range some(r.pair, 3, "sized", "paged", barrierTopic, "absent", "not legal") {
		list = append(list, item(name, mostly(r.pair, some[int32](r.pair, 3, 0, 1, 2, 4, -1), nil, []int32{0, 0})))
	}
	return mostly(r.pair, list, nil, []Item{})
}

func (r toolRun) describeLogDirs() {
	compare[kmsg.Response](r.pair, &kmsg.DescribeLogDirsRequest{
		Version: r.version(wire.DescribeLogDirs),
		Topics: items(r, func(topic string, partitions []int32) kmsg.DescribeLogDirsRequestTopic {
			return kmsg.DescribeLogDirsRequestTopic{Topic: topic, Partitions: partitions}
		}),
	})
}

func (r toolRun) describeTopicPartitions() {
	request := &kmsg.DescribeTopicPartitionsRequest{
		Version: r.version(wire.DescribeTopicPartitions), ResponsePartitionLimit: pick[int32](r.pair, 2000, 1, 2, 3, 5, 0, -1),
	}
	for range r.random.IntN(4) {
		request.Topics = append(request.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: r.name()})
	}
	if r.random.IntN(2) == 0 {
		request.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: r.name(), Partition: pick[int32](r.pair, 0, 1, 2, 5, 9, -1)}
	}
	compare[kmsg.Response](r.pair, request)
}

func (r toolRun) describeQuorum() {
	request := &kmsg.DescribeQuorumRequest{Version: r.version(wire.DescribeQuorum)}
	for _, name := range mostly(r.pair, []string{"__cluster_metadata"}, nil, []string{"sized"}, []string{"__cluster_metadata", "sized"}) {
		topic := kmsg.DescribeQuorumRequestTopic{Topic: name}
		for _, index := range mostly(r.pair, []int32{0}, nil, []int32{1}, []int32{0, 1}) {
			topic.Partitions = append(topic.Partitions, kmsg.DescribeQuorumRequestTopicPartition{Partition: index})
		}
		request.Topics = append(request.Topics, topic)
	}
	compare[kmsg.Response](r.pair, request)
}

func (r toolRun) listPartitionReassignments() {
	compare[kmsg.Response](r.pair, &kmsg.ListPartitionReassignmentsRequest{
		Version: r.version(wire.ListPartitionReassignments), TimeoutMillis: 60_000,
		Topics: items(r, func(topic string, partitions []int32) kmsg.ListPartitionReassignmentsRequestTopic {
			return kmsg.ListPartitionReassignmentsRequestTopic{Topic: topic, Partitions: partitions}
		}),
	})
}

func (r toolRun) electLeaders() {
	compare[kmsg.Response](r.pair, &kmsg.ElectLeadersRequest{
		Version: r.version(wire.ElectLeaders), TimeoutMillis: 60_000, ElectionType: mostly(r.pair, pick[int8](r.pair, 0, 1), 2, -1),
		Topics: items(r, func(topic string, partitions []int32) kmsg.ElectLeadersRequestTopic {
			return kmsg.ElectLeadersRequestTopic{Topic: topic, Partitions: partitions}
		}),
	})
}

func (r toolRun) listConfigResources() {
	kinds := some[int8](r.pair, 3, 2, 4, 8, 16, 32)
	compare[kmsg.Response](r.pair, &kmsg.ListConfigResourcesRequest{
		Version: r.version(wire.ListConfigResources), ResourceTypes: pick(r.pair, kinds, kinds, nil, append(kinds, pick[int8](r.pair, 0, 3, kinds[0]))),
	})
}
