package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
)

// offsetDelete serves OffsetDelete 0, and answers once the deletion is on disk.
func (b *Broker) offsetDelete(call *handlers.Call, request *kmsg.OffsetDeleteRequest) kmsg.Response {
	later := call.Later()
	b.groups.DeleteOffsets(request, func(response *kmsg.OffsetDeleteResponse) { later.Reply(response) })
	return nil
}
