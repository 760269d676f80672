package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/groups"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// joinGroup serves JoinGroup 0-9. A drain answers a waiting join with NOT_COORDINATOR, and the client joins again.
func (b *Broker) joinGroup(call *dispatch.Call, request *kmsg.JoinGroupRequest) kmsg.Response {
	parked := new(parkedCall)
	b.groups.Join(request, groupClient(call), func(response *kmsg.JoinGroupResponse) { parked.answer(response) })
	return parked.park(call, groups.JoinError(request.MemberID, wire.NotCoordinator))
}

func groupClient(call *dispatch.Call) groups.Client {
	// The slash is how Java prints an address, and so what Kafka reports.
	return groups.Client{ID: string(call.Header.ClientID), Host: "/" + call.Peer().Remote().Addr().Unmap().String()}
}
