package control

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// describeConfigs lists the settings. Every value has the type string.
func (p *Plane) describeConfigs(call *dispatch.Call, request *kmsg.DescribeConfigsRequest) kmsg.Response {
	response := kmsg.NewPtrDescribeConfigsResponse()
	described := make(map[string]bool) // a few bytes must not buy the whole list many times
	for _, resource := range request.Resources {
		result := kmsg.DescribeConfigsResponseResource{ResourceType: resource.ResourceType, ResourceName: resource.ResourceName}
		fault := p.admit(call, resource.ResourceType, resource.ResourceName)
		if fault == nil && described[resource.ResourceName] {
			fault = &wire.Error{Code: wire.InvalidRequest, Message: "the request names this broker twice"}
		}
		if result.ErrorCode, result.ErrorMessage = outcome(fault); fault == nil {
			described[resource.ResourceName] = true
			result.Configs = p.describe(request, resource)
		}
		response.Resources = append(response.Resources, result)
	}
	return response
}

func (p *Plane) describe(request *kmsg.DescribeConfigsRequest, resource kmsg.DescribeConfigsRequestResource) (entries []kmsg.DescribeConfigsResponseResourceConfig) {
	for _, setting := range p.config.Describe() {
		if len(resource.ConfigNames) > 0 && !slices.Contains(resource.ConfigNames, setting.Name) {
			continue
		}
		entry := kmsg.DescribeConfigsResponseResourceConfig{
			Name: setting.Name, Value: &setting.Value, ReadOnly: setting.ReadOnly, IsSensitive: setting.Sensitive,
			IsDefault: setting.Source == SourceDefault, Source: setting.Source.inKafka(), ConfigType: kmsg.ConfigTypeString,
		}
		if resource.ResourceName == "" { // the default broker has only what was set while running
			if setting.Source != SourceDynamic {
				continue
			}
			entry.Source = kmsg.ConfigSourceDynamicDefaultBrokerConfig
		}
		if setting.Sensitive {
			entry.Value, entry.ConfigType = nil, kmsg.ConfigTypePassword
		}
		if request.IncludeSynonyms {
			entry.ConfigSynonyms = []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: entry.Name, Value: entry.Value, Source: entry.Source}}
		}
		if request.IncludeDocumentation {
			entry.Documentation = &setting.Documentation
		}
		entries = append(entries, entry)
	}
	return entries
}

func (s Source) inKafka() kmsg.ConfigSource {
	switch s {
	case SourceDynamic:
		return kmsg.ConfigSourceDynamicBrokerConfig
	case SourceStatic:
		return kmsg.ConfigSourceStaticBrokerConfig
	default:
		return kmsg.ConfigSourceDefaultConfig
	}
}
