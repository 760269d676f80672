package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// listGroups serves ListGroups 0-5.
func (b *Broker) listGroups(_ *dispatch.Call, request *kmsg.ListGroupsRequest) kmsg.Response {
	return b.groups.List(request)
}
