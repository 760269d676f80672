package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// offsetDelete serves OffsetDelete 0, and answers once the deletion is on disk.
func (b *Broker) offsetDelete(call *dispatch.Call, request *kmsg.OffsetDeleteRequest) kmsg.Response {
	later := call.Later()
	b.groups.DeleteOffsets(request, func(response *kmsg.OffsetDeleteResponse) { later.Reply(response) })
	return nil
}
