package broker

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

func (c *connection) grow(topic kmsg.CreatePartitionsRequestTopic, validateOnly bool) int16 {
	c.t.Helper()
	request := &kmsg.CreatePartitionsRequest{Version: 3, ValidateOnly: validateOnly, Topics: []kmsg.CreatePartitionsRequestTopic{topic}}
	return ask[*kmsg.CreatePartitionsResponse](c, request).Topics[0].ErrorCode
}

// assigned describes a topic by the one replica of each numbered partition.
func assigned(name string, replicas map[int32]int32) kmsg.CreateTopicsRequestTopic {
	topic := newTopic(name, -1)
	for partition, replica := range replicas {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: []int32{replica}})
	}
	return topic
}

func TestCreateTopicsRefusals(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("a.b", 1)
	counted := assigned("t", map[int32]int32{0: 1})
	counted.NumPartitions = 1
	for want, topics := range map[wire.ErrorCode][]kmsg.CreateTopicsRequestTopic{
		wire.InvalidTopicException: {
			newTopic("", 1), newTopic(".", 1), newTopic("..", 1), newTopic("../t", 1), newTopic("é", 1),
			newTopic(strings.Repeat("t", 250), 1), newTopic("a_b", 1), newTopic("__transaction_state", 1), newTopic("._consumer.offsets", 1),
		},
		wire.TopicAlreadyExists:       {newTopic("a.b", 1)},
		wire.InvalidPartitions:        {newTopic("t", 0), newTopic("t", -2)},
		wire.InvalidReplicationFactor: {{Topic: "t", NumPartitions: 1, ReplicationFactor: 2}, {Topic: "t", NumPartitions: 1}},
		wire.InvalidReplicaAssignment: {assigned("t", map[int32]int32{0: 2}), assigned("t", map[int32]int32{0: 1, 2: 1})},
		wire.InvalidRequest:           {counted},
		wire.PolicyViolation:          {newTopic("t", maxPartitionsCreatedAtOnce+1)},
		wire.InvalidConfig: {
			newTopic("t", 1, "retention=1"), newTopic("t", 1, "retention.ms=soon"), newTopic("t", 1, "remote.storage.enable=true"),
			{Topic: "t", NumPartitions: 1, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms"}}},
		},
	} {
		for _, topic := range topics {
			for _, validateOnly := range []bool{true, false} {
				request := &kmsg.CreateTopicsRequest{Version: 7, ValidateOnly: validateOnly, Topics: []kmsg.CreateTopicsRequestTopic{topic}}
				result := ask[*kmsg.CreateTopicsResponse](c, request).Topics[0]
				expectCode(t, topic.Topic, result.ErrorCode, want)
				expect(t, "explained", *result.ErrorMessage != "", true)
			}
		}
	}
	expectCode(t, "named twice", c.tryCreate(newTopic("t", 1), newTopic("t", maxPartitionsCreatedAtOnce))[0].ErrorCode, wire.InvalidRequest)
	expect(t, "topics", ordinaryTopics(ask[*kmsg.MetadataResponse](c, metadataRequest(12, false))), "a.b")
}

func TestCreateTopicsSizes(t *testing.T) {
	c := startServer(t, func(config *Config) { config.DefaultPartitions = 3 }).dial(t)
	longest := strings.Repeat("t", 249)
	results := c.tryCreate(newTopic("default", -1), newTopic(longest, 5), assigned("assigned", map[int32]int32{1: 1, 0: 1}))
	for i, want := range []int32{3, 5, 2} {
		expect(t, "answered partitions", results[i].NumPartitions, want)
		expect(t, "partitions", len(c.describeTopic(results[i].Topic).Partitions), int(want))
	}

	trial := &kmsg.CreateTopicsRequest{Version: 7, ValidateOnly: true, Topics: []kmsg.CreateTopicsRequestTopic{newTopic("trial", 1)}}
	expectCode(t, "validateOnly", ask[*kmsg.CreateTopicsResponse](c, trial).Topics[0].ErrorCode, wire.None)
	expectCode(t, "after validateOnly", c.describeTopic("trial").ErrorCode, wire.UnknownTopicOrPartition)
}

func TestPartitionLimitHoldsForEveryWayToMakeOne(t *testing.T) {
	s := startServer(t, func(config *Config) { config.MaxPartitions = 5 })
	s.dial(t).createTopic("t", 4)
	s.restart(t)
	c := s.dial(t)
	expectCode(t, "up to the limit", c.grow(kmsg.CreatePartitionsRequestTopic{Topic: "t", Count: 5}, false), wire.None)
	expectCode(t, "CreateTopics", c.tryCreate(newTopic("u", 1))[0].ErrorCode, wire.PolicyViolation)
	expectCode(t, "CreatePartitions", c.grow(kmsg.CreatePartitionsRequestTopic{Topic: "t", Count: 6}, false), wire.PolicyViolation)
	expectCode(t, "Metadata", ask[*kmsg.MetadataResponse](c, metadataRequest(12, true, "u")).Topics[0].ErrorCode, wire.PolicyViolation)
	c.deleteTopic("t")
	c.createTopic("u", 5)
}

func TestCreatePartitions(t *testing.T) {
	c := startServer(t).dial(t)
	c.createTopic("t", 1)
	c.produce("t", batchOf(t, "a"))
	type wanted = kmsg.CreatePartitionsRequestTopic
	onNode := func(id int32) []kmsg.CreatePartitionsRequestTopicAssignment {
		return []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{id}}}
	}
	expectCode(t, "unknown", c.grow(wanted{Topic: "absent", Count: 2}, false), wire.UnknownTopicOrPartition)
	expectCode(t, "no increase", c.grow(wanted{Topic: "t", Count: 1}, false), wire.InvalidPartitions)
	expectCode(t, "another node", c.grow(wanted{Topic: "t", Count: 2, Assignment: onNode(2)}, false), wire.InvalidReplicaAssignment)
	expectCode(t, "too few assigned", c.grow(wanted{Topic: "t", Count: 3, Assignment: onNode(1)}, false), wire.InvalidReplicaAssignment)
	expectCode(t, "validateOnly", c.grow(wanted{Topic: "t", Count: 9}, true), wire.None)
	expectCode(t, "an increase", c.grow(wanted{Topic: "t", Count: 2, Assignment: onNode(1)}, false), wire.None)
	expect(t, "partitions", len(c.describeTopic("t").Partitions), 2)
	expect(t, "the old partition goes on", c.produce("t", batchOf(t, "b"), batchOf(t, "c")), 1)
}

func TestDeleteTopicsByNameOrID(t *testing.T) {
	c := startServer(t).dial(t)
	first, second := c.createTopic("first", 1), c.createTopic("second", 1)
	c.createTopic("kept", 1)
	results := ask[*kmsg.DeleteTopicsResponse](c, &kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{
		{Topic: new("first")}, {TopicID: second}, {Topic: new("absent")}, {TopicID: [16]byte{9}}, {},
		{Topic: new("kept"), TopicID: first}, {Topic: new("kept")}, {Topic: new("kept")},
	}}).Topics
	for i, want := range []wire.ErrorCode{wire.None, wire.None, wire.UnknownTopicOrPartition, wire.UnknownTopicID, wire.InvalidRequest, wire.InvalidRequest, wire.InvalidRequest} {
		expectCode(t, "code", results[i].ErrorCode, want)
	}
	expect(t, "the id of a name", results[0].TopicID, first)
	expect(t, "the name of an id", *results[1].Topic, "second")
	expect(t, "topics", ordinaryTopics(ask[*kmsg.MetadataResponse](c, metadataRequest(12, false))), "kept")
}

func TestInternalTopicsAreReadOnly(t *testing.T) {
	const name = "__transaction_state"
	s := startServer(t)
	_, err := s.broker.store.CreateTopic(name, 1, nil)
	must(t, err)
	c := s.dial(t)
	expect(t, "flag", c.describeTopic(name).IsInternal, true)
	expectCode(t, "Fetch", c.fetch(name, 0).ErrorCode, wire.None)
	for api, code := range map[string]int16{
		"Produce":                 c.tryProduce(name, batchOf(t, "a")).ErrorCode,
		"DeleteRecords":           c.deleteRecords(name, 0).ErrorCode,
		"CreatePartitions":        c.grow(kmsg.CreatePartitionsRequestTopic{Topic: name, Count: 2}, false),
		"IncrementalAlterConfigs": c.alter(name, set("retention.ms", "1")),
		"DeleteTopics":            c.deleteTopic(name),
	} {
		expectCode(t, api, code, wire.InvalidTopicException)
	}
}
