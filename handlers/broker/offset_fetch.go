package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// offsetFetch serves OffsetFetch 0-10. With RequireStable, an offset that an open transaction may replace is refused.
func (b *Broker) offsetFetch(call *dispatch.Call, request *kmsg.OffsetFetchRequest) kmsg.Response {
	later := call.Later()
	b.offsets.Fetch(request, func(response *kmsg.OffsetFetchResponse) { later.Reply(response) })
	return nil
}
