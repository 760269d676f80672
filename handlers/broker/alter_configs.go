package broker

// AlterConfigs, v0-2, for topics and groups. It replaces all of a resource's overrides.

import (
	"maps"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

var errConfigNamedTwice = wire.Errorf(wire.InvalidRequest, "a config is named more than once")

func (b *Broker) alterConfigs(_ *dispatch.Call, request *kmsg.AlterConfigsRequest) kmsg.Response {
	target := func(altered kmsg.AlterConfigsRequestResource) resource {
		return resource{altered.ResourceType, altered.ResourceName}
	}
	counts := countBy(request.Resources, target)

	response := kmsg.NewPtrAlterConfigsResponse()
	for _, altered := range request.Resources {
		err := errNamedTwice
		if counts[target(altered)] == 1 {
			err = b.replaceConfigs(target(altered), altered.Configs, request.ValidateOnly)
		}
		result := kmsg.AlterConfigsResponseResource{ResourceType: altered.ResourceType, ResourceName: altered.ResourceName}
		result.ErrorCode, result.ErrorMessage = outcome(err)
		response.Resources = append(response.Resources, result)
	}
	return response
}

func (b *Broker) replaceConfigs(target resource, configs []kmsg.AlterConfigsRequestResourceConfig, validateOnly bool) error {
	wanted := make(map[string]string, len(configs))
	for _, config := range configs {
		if config.Value == nil {
			return errNullValue(config.Name)
		}
		wanted[config.Name] = *config.Value
	}
	if len(wanted) < len(configs) {
		return errConfigNamedTwice
	}
	return b.editConfigs(target, validateOnly, func(overrides map[string]string) {
		clear(overrides)
		maps.Copy(overrides, wanted)
	})
}

func errNullValue(config string) error {
	return wire.Errorf(wire.InvalidRequest, "the value of %.100q is null", config)
}

// editConfigs lets edit change a copy of a resource's overrides, then checks and
// stores the outcome, whole or not at all.
func (b *Broker) editConfigs(target resource, validateOnly bool, edit func(overrides map[string]string)) error {
	if target.kind == kmsg.ConfigResourceTypeGroupConfig {
		return b.editGroupConfigs(target.name, validateOnly, edit)
	}
	if target.kind != kmsg.ConfigResourceTypeTopic {
		return wire.Errorf(wire.InvalidRequest, "only topics and groups can be altered here; the server's settings change by a reload or on the control listener")
	}
	if err := storage.CheckTopicName(target.name); err != nil {
		return err
	}
	b.changes.Lock()
	defer b.changes.Unlock()
	topic, overrides := b.store.Topic(target.name), make(map[string]string)
	if topic != nil {
		if err := refuseInternal(topic.Name); err != nil {
			return err
		}
		maps.Copy(overrides, topic.Configs)
	}
	edit(overrides)
	overrides, err := b.normalizeConfigs(overrides)
	if err == nil && topic == nil { // Kafka checks the values first
		return errUnknownTopic
	}
	if err != nil || validateOnly {
		return err
	}
	if _, err := b.store.SetConfigs(topic.Name, overrides); err != nil {
		return err
	}
	b.logger.Info().Str("topic", topic.Name).Interface("configs", overrides).Msg("altered topic")
	return nil
}
