//go:build interop

package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// configValues are tried on every key: the edges of each type and range.
var configValues = []string{
	"", "x", "-3", "-2", "-1", "0", "1", "3", "4", " 9 ", "10", "18", "23", "0.25", "1048575", "1048576", "2147483640", "2147483648",
	"TRUE", "false", "compact", "delete, compact", "compact,compact", "gzip", "LogAppendTime", "*", "0:1,1:1",
}

func (p *pair) config() (name string, value *string) {
	choice := pick(p,
		[2]string{"retention.ms", "86400000"}, [2]string{"retention.ms", "604800000"}, [2]string{"retention.ms", "-5"},
		[2]string{"cleanup.policy", "compact"}, [2]string{"cleanup.policy", "delete,compact"}, [2]string{"cleanup.policy", "shred"},
		[2]string{"min.compaction.lag.ms", "2000"}, [2]string{"max.compaction.lag.ms", "1000"},
		[2]string{"min.cleanable.dirty.ratio", "1"}, [2]string{"no.such.key", "1"},
		[2]string{"segment.ms", " +900000000 "}, [2]string{"preallocate", "FALSE"},
	)
	return choice[0], mostly(p, &choice[1], nil, &choice[1])
}

func (p *pair) compareConfigAPIs() {
	p.createTopic("configured", 1)
	p.compareEveryConfigValue()
	p.repeat(*steps/5, p.describeConfigs, p.alterConfigs, p.alterConfigsIncrementally, p.alterConfigsIncrementally)
}

func (p *pair) compareEveryConfigValue() {
	described := compare[*kmsg.DescribeConfigsResponse](p, &kmsg.DescribeConfigsRequest{Version: 4, Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "configured"},
	}})
	for _, key := range described.Resources[0].Configs {
		for _, value := range configValues {
			compare[kmsg.Response](p, &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: 60_000, ValidateOnly: true, Topics: []kmsg.CreateTopicsRequestTopic{
				{Topic: "trial", NumPartitions: 1, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: key.Name, Value: &value}}},
			}})
		}
	}
}

// configuredTopics names none twice: Kafka never answers an AlterConfigs that does.
func (p *pair) configuredTopics() []string {
	return mostly(p, []string{"configured"}, []string{"absent", "configured"}, []string{"a b"})
}

func (p *pair) describeConfigs() {
	request := &kmsg.DescribeConfigsRequest{Version: p.version(wire.DescribeConfigs), IncludeSynonyms: pick(p, true, false), IncludeDocumentation: mostly(p, false, true)}
	for _, name := range p.configuredTopics() {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name,
			ConfigNames: pick(p, nil, []string{}, []string{"retention.ms", "no.such.key", "cleanup.policy"}),
		})
	}
	if p.random.IntN(8) == 0 {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: pick(p, "2", "x")})
	}
	compare[kmsg.Response](p, request)
}

func (p *pair) alterConfigs() {
	request := &kmsg.AlterConfigsRequest{Version: p.version(wire.AlterConfigs), ValidateOnly: mostly(p, false, true)}
	for _, topic := range p.configuredTopics() {
		resource := kmsg.AlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}
		for range p.random.IntN(3) {
			name, value := p.config()
			resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: name, Value: value})
		}
		request.Resources = append(request.Resources, resource)
	}
	compare[kmsg.Response](p, request)
	p.settle()
	p.describeConfigs()
}

func (p *pair) alterConfigsIncrementally() {
	request := &kmsg.IncrementalAlterConfigsRequest{Version: p.version(wire.IncrementalAlterConfigs), ValidateOnly: mostly(p, false, true)}
	for _, topic := range p.configuredTopics() {
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}
		for range 1 + p.random.IntN(2) {
			name, value := p.config()
			operation := pick[kmsg.IncrementalAlterConfigOp](p, 0, 0, 0, 1, 2, 3)
			resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: operation, Value: value})
		}
		request.Resources = append(request.Resources, resource)
	}
	compare[kmsg.Response](p, request)
	p.settle()
	p.describeConfigs()
}
