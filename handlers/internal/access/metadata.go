package access

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// firstAutoCreateVersion of Metadata lets a client choose whether its topics are created. Older ones always create them.
	firstAutoCreateVersion = 4
	firstMetadataByID      = 12

	// What one question may name. The client asks again for the rest.
	maxAskedIDs       = 4096
	maxAskedCreations = 64
)

// QuestionFor asks for the names of topics.
func QuestionFor(ids [][16]byte) *kmsg.MetadataRequest {
	question := &kmsg.MetadataRequest{Version: firstMetadataByID, Topics: []kmsg.MetadataRequestTopic{}}
	for _, id := range ids[:min(len(ids), maxAskedIDs)] {
		if id != [16]byte{} {
			question.Topics = append(question.Topics, kmsg.MetadataRequestTopic{TopicID: id})
		}
	}
	return question
}

// askForAll reports whether every topic is known. Otherwise the request must wait for that.
func (c *check) askForAll() (known bool) {
	if c.Asked == nil {
		c.Ask = &kmsg.MetadataRequest{Version: firstMetadataByID}
	}
	return c.Asked != nil
}

func (c *check) metadata(r *kmsg.MetadataRequest) {
	if r.Topics == nil || r.Version == 0 && len(r.Topics) == 0 {
		amend(c, func(response *kmsg.MetadataResponse) {
			keep(&response.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.Topic != nil && c.may(describe, topicType, *t.Topic) })
		})
	} else {
		c.namedMetadata(r)
	}
	if r.IncludeClusterAuthorizedOperations || r.IncludeTopicAuthorizedOperations {
		amend(c, func(response *kmsg.MetadataResponse) {
			c.narrowCluster(&response.AuthorizedOperations)
			for i := range response.Topics {
				if t := &response.Topics[i]; t.Topic != nil {
					c.narrow(&t.AuthorizedOperations, topicType, *t.Topic)
				}
			}
		})
	}
}

func namesByID(t kmsg.MetadataRequestTopic) bool { return t.Topic == nil || t.TopicID != [16]byte{} }

func (c *check) namedMetadata(r *kmsg.MetadataRequest) {
	// Even with no topic left it goes on, for the brokers.
	refused, places := takeOut(c, r, &r.Topics, func(r *kmsg.MetadataResponse) *[]kmsg.MetadataResponseTopic { return &r.Topics },
		func(t kmsg.MetadataRequestTopic) wire.ErrorCode {
			if namesByID(t) {
				return c.topicByID(describe, t.TopicID)
			}
			return c.topic(describe, *t.Topic)
		})
	for i := range r.Topics {
		if t := &r.Topics[i]; namesByID(*t) && t.Topic != nil { // Only the id was checked, and some brokers would go by the name.
			name, _ := c.TopicName(t.TopicID)
			c.Changed = c.Changed || *t.Topic != "" && *t.Topic != name
			t.Topic = &name
		}
	}
	creating := r.AllowAutoTopicCreation || r.Version < firstAutoCreateVersion
	r.AllowAutoTopicCreation = creating
	if creating {
		c.guardCreation(r)
	}
	if len(refused) > 0 {
		amend(c, func(response *kmsg.MetadataResponse) {
			response.Topics = refusal.Interleave(response.Topics, refused, places)
		})
	}
	if asked := r.Version; c.Changed && asked < firstAutoCreateVersion { // It has no flag, and to version 0 no topic means all.
		r.Version = firstAutoCreateVersion
		amend(c, func(response *kmsg.MetadataResponse) { response.Version = asked })
	}
}

// guardCreation keeps a request from creating a topic without the right. The flag is for all of its topics,
// so those that may be created are asked for apart.
func (c *check) guardCreation(r *kmsg.MetadataRequest) {
	mayCreate := func(name string) bool {
		return !c.NeverCreates && (c.mayOnCluster(create) || c.may(create, topicType, name))
	}
	var creatable []kmsg.MetadataRequestTopic
	for _, t := range r.Topics {
		if t.Topic != nil && mayCreate(*t.Topic) {
			creatable = append(creatable, kmsg.MetadataRequestTopic{Topic: t.Topic})
		}
	}
	if len(creatable) == len(r.Topics) {
		return
	}
	r.AllowAutoTopicCreation, c.Changed = false, true
	creatable = sample(creatable)
	if len(creatable) > 0 && c.Asked == nil {
		c.Ask = &kmsg.MetadataRequest{Version: firstAutoCreateVersion, Topics: creatable, AllowAutoTopicCreation: true}
	}
	if c.NeverCreates || c.Rights.Rules.ClusterCreatesNoTopics {
		return
	}
	amend(c, func(response *kmsg.MetadataResponse) {
		for i := range response.Topics {
			t := &response.Topics[i]
			if wire.ErrorCode(t.ErrorCode) == wire.UnknownTopicOrPartition && t.Topic != nil && !mayCreate(*t.Topic) {
				t.ErrorCode, t.AuthorizedOperations = int16(c.topic(create, *t.Topic)), math.MinInt32
			}
		}
	})
}

// sample keeps a question small. Chance lets each topic have its turn, since those that exist cannot be told apart.
func sample(topics []kmsg.MetadataRequestTopic) []kmsg.MetadataRequestTopic {
	keep(&topics, func(t kmsg.MetadataRequestTopic) bool { return len(*t.Topic) <= topicnames.MaxBytes })
	rand.Shuffle(len(topics), func(i, j int) { topics[i], topics[j] = topics[j], topics[i] })
	return topics[:min(len(topics), maxAskedCreations)]
}

func (c *check) narrowCluster(operations *int32) {
	c.narrow(operations, clusterType, clusterName)
	if *operations != math.MinInt32 && !c.mayOnCluster(describe) {
		*operations = 0
	}
}

func (c *check) describeCluster(r *kmsg.DescribeClusterRequest) {
	if r.IncludeClusterAuthorizedOperations {
		amend(c, func(response *kmsg.DescribeClusterResponse) { c.narrowCluster(&response.ClusterAuthorizedOperations) })
	}
}

func (c *check) describeTopicPartitions(r *kmsg.DescribeTopicPartitionsRequest) {
	type topic = kmsg.DescribeTopicPartitionsRequestTopic
	amend(c, func(response *kmsg.DescribeTopicPartitionsResponse) {
		for i := range response.Topics {
			if t := &response.Topics[i]; t.Topic != nil {
				c.narrow(&t.AuthorizedOperations, topicType, *t.Topic)
			}
		}
	})
	if len(r.Topics) > 0 {
		each(c, r, &r.Topics, func(r *kmsg.DescribeTopicPartitionsResponse) *[]kmsg.DescribeTopicPartitionsResponseTopic {
			return &r.Topics
		},
			func(t topic) wire.ErrorCode { return c.topic(describe, t.Topic) })
	} else if c.askForAll() { // The list is spelled out, or the cursor of the next page could name a hidden topic.
		for _, t := range c.Asked.Topics {
			if t.Topic != nil && c.may(describe, topicType, *t.Topic) {
				r.Topics = append(r.Topics, topic{Topic: *t.Topic})
			}
		}
		c.Changed = true
	}
	if c.Changed && r.Cursor != nil && !slices.ContainsFunc(r.Topics, func(t topic) bool { return t.Topic == r.Cursor.Topic }) {
		keep(&r.Topics, func(t topic) bool { return t.Topic > r.Cursor.Topic })
		r.Cursor = nil
	}
	if len(r.Topics) == 0 && !c.Refused {
		c.Refused, c.Answer = true, r.ResponseKind()
		c.Amend(c.Answer)
	}
}
