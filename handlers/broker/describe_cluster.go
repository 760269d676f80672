package broker

// DescribeCluster, v0-2.

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	brokerEndpoint     = 1
	controllerEndpoint = 2
)

func (b *Broker) describeCluster(call *dispatch.Call, request *kmsg.DescribeClusterRequest) kmsg.Response {
	response := kmsg.NewPtrDescribeClusterResponse()
	if err := checkEndpointType(request); err != nil {
		response.ErrorCode, response.ErrorMessage = outcome(err)
		return response
	}
	host, port := call.Listener().Advertised(call.Peer())
	response.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: b.config.NodeID, Host: host, Port: port}}
	response.ClusterID = b.store.ClusterID()
	response.ControllerID = b.config.NodeID
	if request.IncludeClusterAuthorizedOperations {
		response.ClusterAuthorizedOperations = clusterOperations
	}
	return response
}

func checkEndpointType(request *kmsg.DescribeClusterRequest) error {
	switch {
	case request.Version == 0 || request.EndpointType == brokerEndpoint:
		return nil
	case request.EndpointType == controllerEndpoint:
		return wire.Errorf(wire.MismatchedEndpointType, "this is a broker, and the request is for a controller")
	default:
		return wire.Errorf(wire.UnsupportedEndpointType, "unknown endpoint type %d", request.EndpointType)
	}
}
