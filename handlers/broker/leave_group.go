package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// leaveGroup serves LeaveGroup 0-5. From version 3 it takes a list, in which an instance ID alone names a static member.
func (b *Broker) leaveGroup(_ *dispatch.Call, request *kmsg.LeaveGroupRequest) kmsg.Response {
	return b.groups.Leave(request)
}
