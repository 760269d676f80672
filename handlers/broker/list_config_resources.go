package broker

// ListConfigResources, v0-1. Version 0 lists only subscriptions to client metrics, of which there are none.

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

var resourceKinds = []kmsg.ConfigResourceType{
	kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
	kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig,
}

func (b *Broker) listConfigResources(_ *dispatch.Call, request *kmsg.ListConfigResourcesRequest) kmsg.Response {
	response := kmsg.NewPtrListConfigResourcesResponse()
	if request.Version == 0 {
		return response
	}
	if slices.ContainsFunc(request.ResourceTypes, func(kind int8) bool { return !slices.Contains(resourceKinds, kmsg.ConfigResourceType(kind)) }) {
		response.ErrorCode = int16(wire.UnsupportedVersion)
		return response
	}
	for _, kind := range resourceKinds {
		if len(request.ResourceTypes) > 0 && !slices.Contains(request.ResourceTypes, int8(kind)) {
			continue
		}
		for _, name := range b.resourceNames(kind) {
			response.ConfigResources = append(response.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: name, Type: int8(kind)})
		}
	}
	return response
}

func (b *Broker) resourceNames(kind kmsg.ConfigResourceType) (names []string) {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		for _, topic := range b.store.Topics() {
			names = append(names, topic.Name)
		}
	case kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger:
		names = []string{strconv.Itoa(int(b.config.NodeID))}
	case kmsg.ConfigResourceTypeGroupConfig:
		names = b.groups.ConfiguredGroups()
	default:
	}
	return names
}
