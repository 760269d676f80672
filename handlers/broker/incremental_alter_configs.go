package broker

// IncrementalAlterConfigs, v0-1, for topics.

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/topicconfig"
	"github.com/headgate-kafka/headgate/wire"
)

type configChange = kmsg.IncrementalAlterConfigsRequestResourceConfig

func (b *Broker) incrementalAlterConfigs(_ *handlers.Call, request *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
	target := func(altered kmsg.IncrementalAlterConfigsRequestResource) resource {
		return resource{altered.ResourceType, altered.ResourceName}
	}
	counts := countBy(request.Resources, target)

	response := kmsg.NewPtrIncrementalAlterConfigsResponse()
	for _, altered := range request.Resources {
		err := errNamedTwice
		if counts[target(altered)] == 1 {
			err = b.changeConfigs(target(altered), altered.Configs, request.ValidateOnly)
		}
		result := kmsg.IncrementalAlterConfigsResponseResource{ResourceType: altered.ResourceType, ResourceName: altered.ResourceName}
		result.ErrorCode, result.ErrorMessage = outcome(err)
		response.Resources = append(response.Resources, result)
	}
	return response
}

func (b *Broker) changeConfigs(target resource, changes []configChange, validateOnly bool) error {
	if len(countBy(changes, func(change configChange) string { return change.Name })) < len(changes) {
		return errConfigNamedTwice
	}
	for _, change := range changes {
		if change.Value == nil && change.Op != kmsg.IncrementalAlterConfigOpDelete {
			return errNullValue(change.Name)
		}
	}
	return b.editConfigs(target, validateOnly, func(overrides map[string]string) error {
		for _, change := range changes {
			if err := b.applyChange(overrides, change); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *Broker) applyChange(overrides map[string]string, change configChange) error {
	switch change.Op {
	case kmsg.IncrementalAlterConfigOpSet:
		overrides[change.Name] = *change.Value
	case kmsg.IncrementalAlterConfigOpDelete:
		delete(overrides, change.Name)
	case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
		if key := topicconfig.Find(change.Name); key == nil || key.Type != kmsg.ConfigTypeList {
			return wire.Errorf(wire.InvalidConfig, "%.100q is not a list, so it can only be set or deleted", change.Name)
		}
		items, named := topicconfig.SplitList(b.configsOf(overrides).Text(change.Name)), topicconfig.SplitList(*change.Value)
		if change.Op == kmsg.IncrementalAlterConfigOpAppend {
			items = append(items, named...) // normalizing drops the repeats
		} else {
			unwanted := countBy(named, func(item string) string { return item })
			items = slices.DeleteFunc(items, func(item string) bool { return unwanted[item] > 0 })
		}
		overrides[change.Name] = strings.Join(items, ",")
	default:
		return wire.Errorf(wire.InvalidRequest, "unknown operation %d on %.100q", change.Op, change.Name)
	}
	return nil
}
