package broker

// DescribeConfigs, v0-4, for topics, groups, this broker and its logger. The broker's configs are
// the read-only few that tools consult.

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/topicconfig"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// resource is what a config request is about.
type resource struct {
	kind kmsg.ConfigResourceType
	name string
}

// describedConfig is a config with its layers, the winning one first.
type describedConfig struct {
	name     string
	kind     kmsg.ConfigType
	help     string
	layers   []topicconfig.Layer
	readOnly bool
}

func (b *Broker) describeConfigs(_ *dispatch.Call, request *kmsg.DescribeConfigsRequest) kmsg.Response {
	response := kmsg.NewPtrDescribeConfigsResponse()
	// Each answer is a thousand times its question, so repeats are answered once.
	for _, requested := range distinctBy(request.Resources, resourceToDescribe) {
		result := kmsg.DescribeConfigsResponseResource{ResourceType: requested.ResourceType, ResourceName: requested.ResourceName}
		configs, err := b.configsOfResource(resourceToDescribe(requested))
		result.ErrorCode, result.ErrorMessage = outcome(err)
		for _, config := range configs {
			if len(requested.ConfigNames) == 0 || slices.Contains(requested.ConfigNames, config.name) {
				result.Configs = append(result.Configs, config.encode(request))
			}
		}
		response.Resources = append(response.Resources, result)
	}
	return response
}

func resourceToDescribe(requested kmsg.DescribeConfigsRequestResource) resource {
	return resource{requested.ResourceType, requested.ResourceName}
}

func (b *Broker) configsOfResource(target resource) ([]describedConfig, error) {
	switch target.kind {
	case kmsg.ConfigResourceTypeTopic:
		return b.topicConfigs(target.name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return b.groupConfigs(target.name)
	case kmsg.ConfigResourceTypeBroker:
		return b.brokerConfigs(target.name)
	case kmsg.ConfigResourceTypeBrokerLogger:
		return b.loggerConfigs(target.name)
	default:
		return nil, wire.Errorf(wire.InvalidRequest, "only groups, topics and the broker have configs, not resources of type %d", target.kind)
	}
}

func (b *Broker) topicConfigs(name string) ([]describedConfig, error) {
	if err := storage.CheckTopicName(name); err != nil {
		return nil, err
	}
	topic := b.store.Topic(name)
	if topic == nil {
		return nil, errUnknownTopic
	}
	configs := make([]describedConfig, len(topicconfig.Keys))
	for i := range topicconfig.Keys {
		key := &topicconfig.Keys[i]
		configs[i] = describedConfig{name: key.Name, kind: key.Type, help: key.Help, layers: b.configsOf(topic.Configs).Layers(key)}
	}
	return configs, nil
}

func (b *Broker) brokerConfigs(name string) ([]describedConfig, error) {
	id := strconv.Itoa(int(b.config.NodeID))
	if name == "" {
		return nil, nil // the defaults set on a running cluster, of which there are none
	}
	if name != id {
		return nil, wire.Errorf(wire.InvalidRequest, "this is broker %s, not %.100q", id, name)
	}
	configs := []describedConfig{
		staticConfig("auto.create.topics.enable", kmsg.ConfigTypeBoolean, strconv.FormatBool(b.config.AutoCreateTopics)),
		staticConfig("broker.id", kmsg.ConfigTypeInt, id),
		staticConfig("default.replication.factor", kmsg.ConfigTypeInt, "1"),
		staticConfig("delete.topic.enable", kmsg.ConfigTypeBoolean, "true"),
		staticConfig("fetch.max.bytes", kmsg.ConfigTypeInt, strconv.Itoa(b.config.MaxFetchBytes)),
		staticConfig("min.insync.replicas", kmsg.ConfigTypeInt, "1"),
		staticConfig("node.id", kmsg.ConfigTypeInt, id),
		staticConfig("num.partitions", kmsg.ConfigTypeInt, strconv.Itoa(int(b.config.DefaultPartitions))),
		staticConfig("transaction.max.timeout.ms", kmsg.ConfigTypeInt, strconv.FormatInt(min(b.config.Transactions.MaxTimeout.Milliseconds(), math.MaxInt32), 10)),
	}
	for i := range topicconfig.Keys {
		if key := &topicconfig.Keys[i]; !key.Inert {
			configs = append(configs, describedConfig{name: key.Server, kind: key.Type, help: key.Help, layers: b.configsOf(nil).Layers(key), readOnly: true})
		}
	}
	return configs, nil
}

// loggerConfigs describes the one logger under the name that Kafka gives its root.
func (b *Broker) loggerConfigs(name string) ([]describedConfig, error) {
	if id := strconv.Itoa(int(b.config.NodeID)); name != id {
		return nil, wire.Errorf(wire.InvalidRequest, "this is broker %s, not %.100q", id, name)
	}
	level := max(b.logger.GetLevel(), zerolog.GlobalLevel())
	root := staticConfig("root", kmsg.ConfigTypeString, strings.ToUpper(level.String()))
	root.layers[0].Source = kmsg.ConfigSourceDynamicBrokerLoggerConfig // or kafka-configs leaves it out
	return []describedConfig{root}, nil
}

func staticConfig(name string, kind kmsg.ConfigType, value string) describedConfig {
	layer := topicconfig.Layer{Name: name, Value: value, Source: kmsg.ConfigSourceStaticBrokerConfig}
	return describedConfig{name: name, kind: kind, layers: []topicconfig.Layer{layer}, readOnly: true}
}

func (c describedConfig) encode(request *kmsg.DescribeConfigsRequest) kmsg.DescribeConfigsResponseResourceConfig {
	winner := &c.layers[0]
	encoded := kmsg.DescribeConfigsResponseResourceConfig{
		Name:       c.name,
		Value:      &winner.Value,
		ReadOnly:   c.readOnly,
		IsDefault:  winner.Source == kmsg.ConfigSourceDefaultConfig,
		Source:     winner.Source,
		ConfigType: c.kind,
	}
	if request.IncludeDocumentation {
		encoded.Documentation = new(c.help)
	}
	for i := range c.layers {
		if layer := &c.layers[i]; request.IncludeSynonyms && layer.Name != "" {
			encoded.ConfigSynonyms = append(encoded.ConfigSynonyms, kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{
				Name: layer.Name, Value: &layer.Value, Source: layer.Source,
			})
		}
	}
	return encoded
}
