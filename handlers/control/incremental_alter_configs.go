package control

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// incrementalAlterConfigs sets and deletes settings. Unlike Kafka it refuses to
// append to a list or subtract from one, which kafka-configs never asks for.
func (p *Plane) incrementalAlterConfigs(call *dispatch.Call, request *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, resource := range request.Resources {
		result := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: resource.ResourceType, ResourceName: resource.ResourceName}
		result.ErrorCode, result.ErrorMessage = outcome(p.alterIncrementally(call, resource, request.ValidateOnly))
		response.Resources = append(response.Resources, result)
	}
	return response
}

func (p *Plane) alterIncrementally(call *dispatch.Call, resource kmsg.IncrementalAlterConfigsRequestResource, validateOnly bool) *wire.Error {
	if fault := p.admit(call, resource.ResourceType, resource.ResourceName); fault != nil {
		return fault
	}
	var changes []Change
	for _, entry := range resource.Configs {
		switch {
		case entry.Op == kmsg.IncrementalAlterConfigOpDelete:
			changes = append(changes, Change{Name: entry.Name, Delete: true})
		case entry.Op != kmsg.IncrementalAlterConfigOpSet:
			return invalid("%.100s can only be set or deleted", entry.Name)
		case entry.Value == nil:
			return invalid("%.100s needs a value", entry.Name)
		default:
			changes = append(changes, Change{Name: entry.Name, Value: *entry.Value})
		}
	}
	return p.apply(call, changes, validateOnly)
}
