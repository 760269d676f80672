package limits

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const topic = "tried"

var topicTrials = map[string]func(*trial){
	"Partitions of all topics": func(x *trial) {
		x.serveTopic(1)
		x.must(x.createTopic("other", 1))
		x.bothSides(func(n int) error { return x.growTopic(n - 1) })
	},
	"Partitions of one topic": func(x *trial) {
		x.serveTopic(1, fmt.Sprint("max.partitions=", 2*x.limit))
		x.bothSides(x.growTopic)
	},
	"Partitions made by one CreateTopics": func(x *trial) {
		x.serve()
		x.bothSides(func(n int) error { return x.createTopic(fmt.Sprint(n), n) })
	},
	"Topics made by one Metadata": func(x *trial) {
		x.serve()
		x.capped(func(n int) int {
			request := &kmsg.MetadataRequest{Version: 4, AllowAutoTopicCreation: true}
			for i := range n {
				request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: new(fmt.Sprint(n, "-", i))})
			}
			return count(mustAsk[*kmsg.MetadataResponse](x, x.dial(), request).Topics, func(t kmsg.MetadataResponseTopic) bool { return t.ErrorCode == 0 })
		})
	},
	"Partitions in a page of DescribeTopicPartitions": func(x *trial) {
		x.serveTopic(x.limit + 1)
		x.capped(func(n int) int {
			request := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: int32(n)}
			return len(mustAsk[*kmsg.DescribeTopicPartitionsResponse](x, x.dial(), request).Topics[0].Partitions)
		})
	},
	"Topic name": func(x *trial) {
		x.serve()
		x.bothSides(func(n int) error { return x.createTopic(strings.Repeat("t", n), 1) })
	},
	"Value of a topic config": func(x *trial) {
		x.serve()
		x.bothSides(func(n int) error {
			return x.createTopic(fmt.Sprint(n), 1, kmsg.CreateTopicsRequestTopicConfig{Name: "retention.ms", Value: new(strings.Repeat("0", n))})
		})
	},
}

func (x *trial) serveTopic(partitions int, settings ...string) {
	x.serve(settings...)
	x.must(x.createTopic(topic, partitions))
}

func (x *trial) createTopic(name string, partitions int, configs ...kmsg.CreateTopicsRequestTopicConfig) error {
	request := &kmsg.CreateTopicsRequest{Version: 5, TimeoutMillis: 60_000, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: name, NumPartitions: int32(partitions), ReplicationFactor: 1, Configs: configs},
	}}
	return errorOf(mustAsk[*kmsg.CreateTopicsResponse](x, x.dial(), request).Topics[0].ErrorCode)
}

func (x *trial) growTopic(partitions int) error {
	request := &kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: int32(partitions)}}}
	return errorOf(mustAsk[*kmsg.CreatePartitionsResponse](x, x.dial(), request).Topics[0].ErrorCode)
}
