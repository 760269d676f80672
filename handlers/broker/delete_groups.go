package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// deleteGroups serves DeleteGroups 0-2, and answers once the deletion is on disk.
func (b *Broker) deleteGroups(call *dispatch.Call, request *kmsg.DeleteGroupsRequest) kmsg.Response {
	later := call.Later()
	b.groups.DeleteGroups(request, func(response *kmsg.DeleteGroupsResponse) { later.Reply(response) })
	return nil
}
