package broker

// FindCoordinator, v0-6. This node coordinates every group and transaction. Asking for
// any other kind of coordinator fails with a code that clients do not retry.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	groupCoordinator = iota
	transactionCoordinator
	shareCoordinator
)

func (b *Broker) findCoordinator(call *dispatch.Call, request *kmsg.FindCoordinatorRequest) kmsg.Response {
	found := kmsg.FindCoordinatorResponseCoordinator{NodeID: unknown, Port: unknown}
	switch request.CoordinatorType {
	case groupCoordinator, transactionCoordinator:
		found.NodeID = b.config.NodeID
		found.Host, found.Port = call.Listener().Advertised(call.Peer())
	case shareCoordinator:
		found.ErrorCode, found.ErrorMessage = outcome(wire.Errorf(wire.InvalidRequest, "share groups need --upstream"))
	default:
		found.ErrorCode, found.ErrorMessage = outcome(wire.Errorf(wire.InvalidRequest, "unknown coordinator type %d", request.CoordinatorType))
	}

	// The version picks between the single answer and the list.
	response := kmsg.NewPtrFindCoordinatorResponse()
	response.ErrorCode, response.ErrorMessage = found.ErrorCode, found.ErrorMessage
	response.NodeID, response.Host, response.Port = found.NodeID, found.Host, found.Port
	response.Coordinators = make([]kmsg.FindCoordinatorResponseCoordinator, len(request.CoordinatorKeys))
	for i, key := range request.CoordinatorKeys {
		found.Key = key
		response.Coordinators[i] = found
	}
	return response
}
