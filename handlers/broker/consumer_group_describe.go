package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// consumerGroupDescribe serves ConsumerGroupDescribe 0-1. A classic group is not found, and tools then try DescribeGroups.
func (b *Broker) consumerGroupDescribe(_ *dispatch.Call, request *kmsg.ConsumerGroupDescribeRequest) kmsg.Response {
	return b.groups.DescribeConsumerGroups(request)
}
