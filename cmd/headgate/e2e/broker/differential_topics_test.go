//go:build interop

package broker

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// topicRun creates, grows and deletes a few topics over and over.
type topicRun struct {
	*pair
	ids [][16]byte // the latest that were seen, of live and deleted topics
}

var (
	legalNames   = []string{"one", "two", "three", "a.b", "a_b", "A-1", strings.Repeat("n", 249)}
	illegalNames = []string{"", ".", "..", "a b", "a/b", "é", strings.Repeat("n", 250)}
)

func (p *pair) compareTopicAPIs() {
	r := &topicRun{pair: p, ids: [][16]byte{{1}}}
	p.repeat(*steps/3, r.create, r.create, r.delete, r.grow, r.metadata, r.metadata)

	compare[kmsg.Response](p, &kmsg.MetadataRequest{Version: 12, AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new("automatic")}}})
	p.settle()
	compare[kmsg.Response](p, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new("automatic")}}})
}

func (r *topicRun) names() []string {
	names := some(r.pair, 2, legalNames...)
	return mostly(r.pair, names, append(names, names[0]), append(names, pick(r.pair, illegalNames...)))
}

func (r *topicRun) replicas() []int32 {
	return mostly(r.pair, []int32{1}, []int32{2}, []int32{1, 1}, []int32{})
}

// changed waits for Kafka, and pairs the ids of new topics.
func (r *topicRun) changed() {
	r.settle()
	for _, topic := range compare[*kmsg.MetadataResponse](r.pair, &kmsg.MetadataRequest{Version: 12}).Topics {
		if slices.Contains(legalNames, *topic.Topic) && !slices.Contains(r.ids, topic.TopicID) {
			r.ids = append(r.ids[max(0, len(r.ids)-8):], topic.TopicID)
		}
	}
}

func (r *topicRun) create() {
	request := &kmsg.CreateTopicsRequest{Version: r.version(wire.CreateTopics), TimeoutMillis: 60_000, ValidateOnly: mostly(r.pair, false, true)}
	names := r.names()
	if slices.Contains(names, "a.b") && slices.Contains(names, "a_b") {
		return // Kafka looks for collisions only with topics of earlier requests
	}
	for _, name := range names {
		topic := kmsg.CreateTopicsRequestTopic{
			Topic:             name,
			NumPartitions:     mostly(r.pair, pick[int32](r.pair, -1, 1, 2), 0, -2, 10_001),
			ReplicationFactor: mostly(r.pair, pick[int16](r.pair, -1, 1), 0, -2, 2),
		}
		if r.random.IntN(5) == 0 {
			topic.NumPartitions, topic.ReplicationFactor = mostly[int32](r.pair, -1, 1), mostly[int16](r.pair, -1, 1)
			for _, partition := range mostly(r.pair, []int32{1, 0}, []int32{1}, []int32{0, 2}) {
				topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: partition, Replicas: r.replicas()})
			}
		}
		if r.random.IntN(3) == 0 {
			name, value := r.config()
			topic.Configs = []kmsg.CreateTopicsRequestTopicConfig{{Name: name, Value: value}}
		}
		request.Topics = append(request.Topics, topic)
	}
	results := compare[*kmsg.CreateTopicsResponse](r.pair, request).Topics
	if slices.ContainsFunc(results, func(result kmsg.CreateTopicsResponseTopic) bool { return result.ErrorCode == 0 }) {
		r.changed()
	}
}

func (r *topicRun) delete() {
	request := &kmsg.DeleteTopicsRequest{Version: r.version(wire.DeleteTopics), TimeoutMillis: 60_000, TopicNames: r.names()}
	name, id := pick(r.pair, legalNames...), pick(r.pair, r.ids...)
	request.Topics = pick(r.pair,
		[]kmsg.DeleteTopicsRequestTopic{{Topic: &name}},
		[]kmsg.DeleteTopicsRequestTopic{{TopicID: id}},
		[]kmsg.DeleteTopicsRequestTopic{{TopicID: id}, {TopicID: id}},
		[]kmsg.DeleteTopicsRequestTopic{{Topic: &name, TopicID: id}, {}},
	)
	results := compare[*kmsg.DeleteTopicsResponse](r.pair, request).Topics
	if slices.ContainsFunc(results, func(result kmsg.DeleteTopicsResponseTopic) bool { return result.ErrorCode == 0 }) {
		r.changed()
	}
}

func (r *topicRun) grow() {
	request := &kmsg.CreatePartitionsRequest{Version: r.version(wire.CreatePartitions), TimeoutMillis: 60_000, ValidateOnly: mostly(r.pair, false, true)}
	for _, name := range r.names() {
		topic := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: r.random.Int32N(6) - 1}
		for range pick(r.pair, 0, 0, 1, 2) {
			topic.Assignment = append(topic.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: r.replicas()})
		}
		request.Topics = append(request.Topics, topic)
	}
	results := compare[*kmsg.CreatePartitionsResponse](r.pair, request).Topics
	if slices.ContainsFunc(results, func(result kmsg.CreatePartitionsResponseTopic) bool { return result.ErrorCode == 0 }) {
		r.changed()
	}
}

func (r *topicRun) metadata() {
	request := &kmsg.MetadataRequest{
		Version:                            r.version(wire.Metadata),
		IncludeClusterAuthorizedOperations: pick(r.pair, true, false),
		IncludeTopicAuthorizedOperations:   pick(r.pair, true, false),
	}
	names := r.names()
	if request.Version < 4 { // these always create what they name
		names = some(r.pair, 2, barrierTopic, pick(r.pair, illegalNames...))
	}
	switch r.random.IntN(5) {
	case 0: // all topics
	case 1:
		request.Topics = []kmsg.MetadataRequestTopic{}
	case 2:
		if request.Version >= 12 {
			request.Topics = []kmsg.MetadataRequestTopic{{TopicID: pick(r.pair, r.ids...)}}
			break
		}
		fallthrough
	default:
		for _, name := range names {
			request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		}
	}
	compare[kmsg.Response](r.pair, request)
}
