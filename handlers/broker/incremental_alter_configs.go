package broker

// IncrementalAlterConfigs, v0-1, for topics and groups.

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/topicconfig"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

type configChange = kmsg.IncrementalAlterConfigsRequestResourceConfig

func (b *Broker) incrementalAlterConfigs(_ *dispatch.Call, request *kmsg.IncrementalAlterConfigsRequest) kmsg.Response {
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
	for _, change := range changes {
		if err := checkOperation(target, change); err != nil {
			return err
		}
	}
	return b.editConfigs(target, validateOnly, func(overrides map[string]string) {
		for _, change := range changes {
			b.applyChange(overrides, change)
		}
	})
}

func checkOperation(target resource, change configChange) error {
	switch change.Op {
	case kmsg.IncrementalAlterConfigOpSet, kmsg.IncrementalAlterConfigOpDelete:
		return nil
	case kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract:
		if key := topicconfig.Find(change.Name); key == nil || key.Type != kmsg.ConfigTypeList || target.kind == kmsg.ConfigResourceTypeGroupConfig {
			return wire.Errorf(wire.InvalidConfig, "%.100q is not a list, so it can only be set or deleted", change.Name)
		}
		return nil
	default:
		return wire.Errorf(wire.InvalidRequest, "unknown operation %d on %.100q", change.Op, change.Name)
	}
}

func (b *Broker) applyChange(overrides map[string]string, change configChange) {
	switch change.Op {
	case kmsg.IncrementalAlterConfigOpSet:
		overrides[change.Name] = *change.Value
	case kmsg.IncrementalAlterConfigOpDelete:
		delete(overrides, change.Name)
	case kmsg.IncrementalAlterConfigOpAppend:
		items := topicconfig.SplitList(b.configsOf(overrides).Text(change.Name))
		overrides[change.Name] = strings.Join(append(items, topicconfig.SplitList(*change.Value)...), ",") // normalizing drops the repeats
	case kmsg.IncrementalAlterConfigOpSubtract:
		items := topicconfig.SplitList(b.configsOf(overrides).Text(change.Name))
		unwanted := countBy(topicconfig.SplitList(*change.Value), func(item string) string { return item })
		overrides[change.Name] = strings.Join(slices.DeleteFunc(items, func(item string) bool { return unwanted[item] > 0 }), ",")
	}
}
