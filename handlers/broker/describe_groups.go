package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// describeGroups serves DescribeGroups 0-6. An unknown group is "Dead", and from version 6 an error as well.
func (b *Broker) describeGroups(_ *dispatch.Call, request *kmsg.DescribeGroupsRequest) kmsg.Response {
	return b.groups.Describe(request)
}
