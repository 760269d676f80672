package control

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// describeCluster agrees with metadata.
func (p *Plane) describeCluster(call *dispatch.Call, request *kmsg.DescribeClusterRequest) kmsg.Response {
	const brokerEndpoints = 1
	response := kmsg.NewPtrDescribeClusterResponse()
	if request.Version >= 1 && request.EndpointType != brokerEndpoints {
		response.ErrorCode = int16(wire.MismatchedEndpointType)
		response.ErrorMessage = new("Headgate is not a KRaft controller: use --bootstrap-server")
		return response
	}
	host, port := call.Listener().Advertised(call.Peer())
	response.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: p.config.NodeID, Host: host, Port: port}}
	response.ClusterID, response.ControllerID = p.config.ClusterID, p.config.NodeID
	return response
}
