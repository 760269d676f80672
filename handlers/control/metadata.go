package control

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// metadata names the control-plane listener as the only broker, so that a
// client stays on it. No topic exists here, and none is created.
func (p *Plane) metadata(call *dispatch.Call, request *kmsg.MetadataRequest) kmsg.Response {
	host, port := call.Listener().Advertised(call.Peer())
	response := kmsg.NewPtrMetadataResponse()
	response.Brokers = []kmsg.MetadataResponseBroker{{NodeID: p.config.NodeID, Host: host, Port: port}}
	response.ClusterID, response.ControllerID = &p.config.ClusterID, p.config.NodeID
	for _, topic := range request.Topics {
		missing := kmsg.NewMetadataResponseTopic()
		missing.Topic, missing.TopicID, missing.ErrorCode = topic.Topic, topic.TopicID, int16(wire.UnknownTopicOrPartition)
		if topic.Topic == nil {
			missing.ErrorCode = int16(wire.UnknownTopicID)
		}
		response.Topics = append(response.Topics, missing)
	}
	return response
}
