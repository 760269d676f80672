package control

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// alterConfigs replaces all that was set while running, as Kafka does: a setting
// that the request leaves out is deleted. kafka-configs used it before Kafka 4.
func (p *Plane) alterConfigs(call *dispatch.Call, request *kmsg.AlterConfigsRequest) kmsg.Response {
	response := kmsg.NewPtrAlterConfigsResponse()
	for _, resource := range request.Resources {
		result := kmsg.AlterConfigsResponseResource{ResourceType: resource.ResourceType, ResourceName: resource.ResourceName}
		result.ErrorCode, result.ErrorMessage = outcome(p.replace(call, resource, request.ValidateOnly))
		response.Resources = append(response.Resources, result)
	}
	return response
}

func (p *Plane) replace(call *dispatch.Call, resource kmsg.AlterConfigsRequestResource, validateOnly bool) *wire.Error {
	if fault := p.admit(call, resource.ResourceType, resource.ResourceName); fault != nil {
		return fault
	}
	var changes []Change
	for _, entry := range resource.Configs {
		if entry.Value == nil {
			return invalid("%.100s needs a value", entry.Name)
		}
		changes = append(changes, Change{Name: entry.Name, Value: *entry.Value})
	}
	for _, setting := range p.config.Describe() {
		if setting.Source == SourceDynamic && !slices.ContainsFunc(changes, func(change Change) bool { return change.Name == setting.Name }) {
			changes = append(changes, Change{Name: setting.Name, Delete: true})
		}
	}
	return p.apply(call, changes, validateOnly)
}
