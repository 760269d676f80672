package access

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstCreatedConfigsVersion = 5 // of CreateTopics
	firstDeleteByID            = 6 // of DeleteTopics
)

func (c *check) createTopics(r *kmsg.CreateTopicsRequest) {
	if !c.mayOnCluster(create) {
		each(c, r, &r.Topics, func(r *kmsg.CreateTopicsResponse) *[]kmsg.CreateTopicsResponseTopic { return &r.Topics },
			func(t kmsg.CreateTopicsRequestTopic) wire.ErrorCode { return c.topic(create, t.Topic) })
	}
	hidesConfigs := func(t kmsg.CreateTopicsRequestTopic) bool { return !c.may(describeConfigs, topicType, t.Topic) }
	if r.Version < firstCreatedConfigsVersion || !slices.ContainsFunc(r.Topics, hidesConfigs) {
		return
	}
	amend(c, func(response *kmsg.CreateTopicsResponse) {
		for i := range response.Topics {
			if t := &response.Topics[i]; t.ErrorCode == 0 && !c.may(describeConfigs, topicType, t.Topic) {
				t.ConfigErrorCode, t.NumPartitions, t.ReplicationFactor = int16(wire.TopicAuthorizationFailed), -1, -1
				t.Configs = []kmsg.CreateTopicsResponseTopicConfig{}
			}
		}
	})
}

func (c *check) deleteTopics(r *kmsg.DeleteTopicsRequest) {
	if c.mayOnCluster(remove) {
		return
	}
	results := func(r *kmsg.DeleteTopicsResponse) *[]kmsg.DeleteTopicsResponseTopic { return &r.Topics }
	byName := func(name string) wire.ErrorCode { return cmp.Or(c.topic(remove, name), c.topic(describe, name)) }
	if r.Version < firstDeleteByID {
		each(c, r, &r.TopicNames, results, byName)
		return
	}
	each(c, r, &r.Topics, results, func(t kmsg.DeleteTopicsRequestTopic) wire.ErrorCode {
		switch {
		case t.Topic == nil:
			return cmp.Or(c.topicByID(remove, t.TopicID), c.topicByID(describe, t.TopicID))
		case t.TopicID != [16]byte{}:
			return wire.InvalidRequest
		}
		return byName(*t.Topic)
	})
}

func (c *check) createPartitions(r *kmsg.CreatePartitionsRequest) {
	each(c, r, &r.Topics, func(r *kmsg.CreatePartitionsResponse) *[]kmsg.CreatePartitionsResponseTopic { return &r.Topics },
		func(t kmsg.CreatePartitionsRequestTopic) wire.ErrorCode { return c.topic(alter, t.Topic) })
}
