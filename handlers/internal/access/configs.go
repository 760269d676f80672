package access

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func (c *check) configsOf(operation kmsg.ACLOperation, kind kmsg.ConfigResourceType, name string) wire.ErrorCode {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.topic(operation, name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.group(operation, name)
	default:
		return c.cluster(operation)
	}
}

func (c *check) describeConfigs(r *kmsg.DescribeConfigsRequest) {
	each(c, r, &r.Resources, func(r *kmsg.DescribeConfigsResponse) *[]kmsg.DescribeConfigsResponseResource { return &r.Resources },
		func(item kmsg.DescribeConfigsRequestResource) wire.ErrorCode {
			return c.configsOf(describeConfigs, item.ResourceType, item.ResourceName)
		})
}

func (c *check) alterConfigs(r *kmsg.AlterConfigsRequest) {
	each(c, r, &r.Resources, func(r *kmsg.AlterConfigsResponse) *[]kmsg.AlterConfigsResponseResource { return &r.Resources },
		func(item kmsg.AlterConfigsRequestResource) wire.ErrorCode {
			return c.configsOf(alterConfigs, item.ResourceType, item.ResourceName)
		})
}

func (c *check) incrementalAlterConfigs(r *kmsg.IncrementalAlterConfigsRequest) {
	each(c, r, &r.Resources, func(r *kmsg.IncrementalAlterConfigsResponse) *[]kmsg.IncrementalAlterConfigsResponseResource {
		return &r.Resources
	},
		func(item kmsg.IncrementalAlterConfigsRequestResource) wire.ErrorCode {
			return c.configsOf(alterConfigs, item.ResourceType, item.ResourceName)
		})
}
