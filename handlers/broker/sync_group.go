package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/groups"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// syncGroup serves SyncGroup 0-5. A follower waits for the leader; a drain answers it with NOT_COORDINATOR.
func (b *Broker) syncGroup(call *dispatch.Call, request *kmsg.SyncGroupRequest) kmsg.Response {
	parked := new(parkedCall)
	b.groups.Sync(request, func(response *kmsg.SyncGroupResponse) { parked.answer(response) })
	return parked.park(call, groups.SyncError(wire.NotCoordinator))
}
