package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// consumerGroupHeartbeat serves ConsumerGroupHeartbeat 0-1, and answers once what it tells the member is on disk.
// A regular expression is matched at once, where Kafka answers first and assigns its topics in a later heartbeat.
func (b *Broker) consumerGroupHeartbeat(call *dispatch.Call, request *kmsg.ConsumerGroupHeartbeatRequest) kmsg.Response {
	later := call.Later()
	b.groups.ConsumerHeartbeat(request, groupClient(call), call.Rights(), func(response *kmsg.ConsumerGroupHeartbeatResponse) { later.Reply(response) })
	return nil
}
