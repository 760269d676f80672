//go:build interop

package broker

// The groups of KIP-848. Which partitions the uniform assignor picks depends in Kafka on the order of a hash table, so
// groups of several members ask for range, and compareUniformShares looks only at whether the shares are as even.

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

// consumerGroupSettings are given to both servers, so that nothing depends on a clock.
var consumerGroupSettings = map[string]string{
	"group.consumer.session.timeout.ms":        strconv.Itoa(groupTimeoutMillis),
	"group.consumer.max.session.timeout.ms":    strconv.Itoa(groupTimeoutMillis),
	"group.consumer.heartbeat.interval.ms":     "500",
	"group.consumer.min.heartbeat.interval.ms": "500",
	"group.consumer.assignment.interval.ms":    "0",
	"group.consumer.max.size":                  "5",
}

func withGroupProperties(properties map[string]string) map[string]string {
	maps.Copy(properties, consumerGroupSettings)
	return properties
}

func withGroupFlags(flags ...string) []string {
	for key, value := range consumerGroupSettings {
		flags = append(flags, "--set="+key+"="+value)
	}
	return flags
}

type heldTopic = kmsg.ConsumerGroupHeartbeatRequestTopic

// consumer is what Kafka last told a member, and what the member has since admitted to holding.
type consumer struct {
	member
	assignor   *string
	topics     []string
	told, held []heldTopic
	restarts   int
}

// compareSets is compare for a response with lists of plain values, which Kafka sends in the order of a hash table.
func compareSets[Response kmsg.Response](p *pair, request kmsg.Request) Response {
	p.t.Helper()
	p.send(p.link, request)
	theirs, ours := p.readOrClosed(p.link.kafka, request), p.readOrClosed(p.link.headgate, request)
	p.requests++
	p.compared[apiVersion{wire.APIKey(request.Key()), request.GetVersion()}] = true
	p.judge(request, flatten(sortSets(theirs), nil), flatten(sortSets(ours), p.aliases.reversed()))
	return theirs.(Response)
}

func sortSets(response kmsg.Response) kmsg.Response {
	switch response := response.(type) {
	case *kmsg.ConsumerGroupHeartbeatResponse:
		if response.Assignment != nil {
			for _, topic := range response.Assignment.Topics {
				slices.Sort(topic.Partitions)
			}
		}
	case *kmsg.ConsumerGroupDescribeResponse:
		for _, group := range response.Groups {
			for _, m := range group.Members {
				slices.Sort(m.SubscribedTopics)
				for _, topic := range slices.Concat(m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions) {
					slices.Sort(topic.Partitions)
				}
			}
		}
	}
	return response
}

// beat says that nothing has changed.
func (p *pair) beat(c *consumer) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: p.version(wire.ConsumerGroupHeartbeat), Group: c.group, MemberID: c.id, MemberEpoch: c.generation, InstanceID: c.instance,
		RebalanceTimeoutMillis: -1,
	}
}

func (p *pair) fullBeat(c *consumer) *kmsg.ConsumerGroupHeartbeatRequest {
	request := p.beat(c)
	request.RebalanceTimeoutMillis, request.ServerAssignor = groupTimeoutMillis, c.assignor
	request.SubscribedTopicNames, request.Topics = c.topics, append([]heldTopic{}, c.held...)
	return request
}

func (p *pair) sendBeat(c *consumer, request *kmsg.ConsumerGroupHeartbeatRequest) {
	p.t.Helper()
	c.note(compareSets[*kmsg.ConsumerGroupHeartbeatResponse](p, request))
}

func (c *consumer) note(response *kmsg.ConsumerGroupHeartbeatResponse) {
	if response.ErrorCode != 0 {
		return
	}
	c.generation = response.MemberEpoch
	if response.Assignment != nil {
		c.told = nil
		for _, topic := range response.Assignment.Topics {
			c.told = append(c.told, heldTopic{TopicID: topic.TopicID, Partitions: topic.Partitions})
		}
	}
}

func (p *pair) enter(c *consumer) {
	p.t.Helper()
	if c.instance != nil {
		c.restarts++
	}
	joiner := *c
	joiner.generation, joiner.held = 0, nil
	if c.instance != nil {
		joiner.id = fmt.Sprint(*c.instance, "-", c.restarts)
	}
	if response := compareSets[*kmsg.ConsumerGroupHeartbeatResponse](p, p.fullBeat(&joiner)); response.ErrorCode == 0 {
		*c = joiner
		c.note(response)
	}
}

func (p *pair) acknowledge(c *consumer) {
	p.t.Helper()
	c.held = c.told
	request := p.beat(c)
	request.Topics = append([]heldTopic{}, c.held...)
	p.sendBeat(c, request)
}

func (p *pair) depart(c *consumer, epoch int32) {
	p.t.Helper()
	request := p.beat(c)
	request.MemberEpoch = epoch
	compareSets[kmsg.Response](p, request)
}

func (p *pair) describeConsumerGroups(groups ...string) *kmsg.ConsumerGroupDescribeResponse {
	p.t.Helper()
	return compareSets[*kmsg.ConsumerGroupDescribeResponse](p, &kmsg.ConsumerGroupDescribeRequest{
		Version: p.version(wire.ConsumerGroupDescribe), Groups: groups, IncludeAuthorizedOperations: pick(p, true, false),
	})
}

// consumerRun drives one group of many members, and one of a single member that changes its assignor.
type consumerRun struct {
	*pair
	consumers []*consumer
	producer  *kmsg.InitProducerIDResponse // has a transaction open on both servers
}

var consumedTopics = []string{"leek", "radish", "fickle"}

func (p *pair) compareConsumerGroups() {
	p.createTopic("leek", 5)
	p.createTopic("radish", 3)
	r := &consumerRun{pair: p, consumers: []*consumer{{member: member{group: "alone", id: "only"}, topics: []string{"leek"}}}}
	for _, name := range []string{"a", "b", "c", "d", "static-1", "static-2"} {
		c := &consumer{member: member{group: "crowd", id: name}, assignor: new("range"), topics: []string{"leek", "radish"}}
		if len(name) > 1 {
			c.instance = &name
		}
		r.consumers = append(r.consumers, c)
	}
	r.beginTransaction()
	for range 6 {
		p.repeat(*steps/4, r.join, r.idle, r.idle, r.follow, r.follow, r.follow, r.follow, r.resubscribe, r.leave, r.beatWrongly, r.beatWrongly,
			r.commit, r.commit, r.commitInTransaction, r.fetchOffsets, r.describe, r.describe, r.administer)
		r.changeTopic()
	}
	compare[kmsg.Response](p, &kmsg.EndTxnRequest{Version: 3, TransactionalID: consumersTransaction, ProducerID: r.producer.ProducerID})
	for _, c := range r.consumers {
		p.depart(c, -1)
	}
	r.describeConsumerGroups("alone", "crowd")
	compare[kmsg.Response](p, &kmsg.DeleteGroupsRequest{Groups: []string{"alone", "crowd"}})
	r.describeConsumerGroups("alone", "crowd")

	p.compareChosenMemberID()
	p.compareUniformShares()
	p.comparePatterns()
}

// someone has joined at some time, so its epoch is not that of a join.
func (r *consumerRun) someone() *consumer {
	c := pick(r.pair, r.consumers...)
	if c.generation == 0 {
		r.enter(c)
		c.generation = max(c.generation, 1)
	}
	return c
}

func (r *consumerRun) join()   { r.enter(pick(r.pair, r.consumers...)) }
func (r *consumerRun) follow() { r.acknowledge(r.someone()) }

func (r *consumerRun) idle() {
	c := r.someone()
	r.sendBeat(c, mostly(r.pair, r.beat, r.fullBeat)(c))
}

func (r *consumerRun) resubscribe() {
	c := r.someone()
	request := r.beat(c)
	c.topics = mostly(r.pair, some(r.pair, 3, consumedTopics...), []string{}, []string{"leek", "leek"})
	request.SubscribedTopicNames, request.RackID = c.topics, pick(r.pair, nil, new("east"), new("west"))
	request.Topics = pick(r.pair, nil, c.held, []heldTopic{})
	if c.group == "alone" {
		request.ServerAssignor = pick(r.pair, nil, new("range"), new("uniform"))
	}
	r.sendBeat(c, request)
}

func (r *consumerRun) leave() {
	c := r.someone()
	if r.random.IntN(4) > 0 {
		r.depart(c, pick[int32](r.pair, -1, -2))
		return
	}
	r.leaveAs(member{group: c.group, id: pick(r.pair, c.id, ""), instance: c.instance}) // as an operator would
}

func (r *consumerRun) beatWrongly() {
	c := r.someone()
	request := r.fullBeat(c)
	join := func() { request.MemberID, request.MemberEpoch, request.Topics = "newcomer", 0, []heldTopic{} }
	r.repeat(1,
		func() { request.MemberEpoch += 1 },
		func() { request.MemberEpoch = max(request.MemberEpoch-1-r.random.Int32N(3), 1) },
		func() { request.MemberEpoch, request.Topics = max(request.MemberEpoch-1, 1), nil },
		func() { request.MemberEpoch = -3 },
		func() { request.MemberID = pick(r.pair, "stranger", "", " ") },
		func() { request.Group = pick(r.pair, "absent", "", " ", "warm") },
		func() { request.Group, request.MemberEpoch = pick(r.pair, "absent", "warm"), -1 },
		func() { request.InstanceID = pick(r.pair, new(""), new("another"), new("static-1")) },
		func() { request.RackID = new("") },
		func() { request.ServerAssignor = pick(r.pair, new("sticky"), new("")) },
		func() {
			request.Version, request.SubscribedTopicRegex = 1, pick(r.pair, new("("), new("a{1001}"), new(`(?=a)`))
		},
		func() { join(); request.RebalanceTimeoutMillis = -1 },
		func() { join(); request.Topics = pick(r.pair, nil, []heldTopic{{TopicID: r.topicIDs["leek"]}}) },
		func() { join(); request.SubscribedTopicNames = nil },
		func() { join(); request.Version, request.MemberID = 1, "" },
		func() { join(); request.Version, request.Group, request.SubscribedTopicRegex = 1, "absent", new("[") },
	)
	r.sendBeat(c, request)
}

func (r *consumerRun) sender() member {
	m := r.someone().member
	m.generation += pick[int32](r.pair, 0, 0, 0, 1, -1, -2, -4)
	m.id = mostly(r.pair, m.id, "stranger", "")
	return mostly(r.pair, m, member{group: m.group, generation: -1})
}

func (r *consumerRun) commit() {
	m := r.sender()
	request := &kmsg.OffsetCommitRequest{
		Version: mostly[int16](r.pair, pick[int16](r.pair, 9, 10), 8, 3), RetentionTimeMillis: -1,
		Group: m.group, MemberID: m.id, Generation: m.generation, InstanceID: m.instance,
	}
	for _, name := range mostly(r.pair, some(r.pair, 1, "leek", "radish"), []string{"leek", "radish"}) {
		request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{
			Topic: name, TopicID: r.topicIDs[name],
			Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: r.random.Int32N(4), Offset: r.random.Int64N(100), LeaderEpoch: -1}},
		})
	}
	compare[kmsg.Response](r.pair, request)
}

const consumersTransaction = "of consumers"

func (r *consumerRun) beginTransaction() {
	harness.Eventually(r.t, "Kafka's transaction coordinator is ready", func() bool {
		ask[kmsg.Response](r.t, r.link.kafka, &kmsg.FindCoordinatorRequest{Version: 3, CoordinatorType: 1, CoordinatorKey: consumersTransaction})
		described := ask[*kmsg.DescribeTransactionsResponse](r.t, r.link.kafka, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{consumersTransaction}})
		return described.TransactionStates[0].ErrorCode == int16(wire.TransactionalIDNotFound)
	})
	r.producer = compare[*kmsg.InitProducerIDResponse](r.pair, &kmsg.InitProducerIDRequest{
		TransactionalID: new(consumersTransaction), TransactionTimeoutMillis: groupTimeoutMillis,
	})
	harness.Must(r.t, wire.ErrorCode(r.producer.ErrorCode).Err())
	for _, group := range []string{"alone", "crowd"} {
		compare[kmsg.Response](r.pair, &kmsg.AddOffsetsToTxnRequest{TransactionalID: consumersTransaction, ProducerID: r.producer.ProducerID, Group: group})
	}
}

func (r *consumerRun) commitInTransaction() {
	m := r.sender()
	compare[kmsg.Response](r.pair, &kmsg.TxnOffsetCommitRequest{
		Version: r.version(wire.TxnOffsetCommit), TransactionalID: consumersTransaction, ProducerID: r.producer.ProducerID,
		Group: m.group, MemberID: m.id, Generation: m.generation, InstanceID: m.instance,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "leek", TopicID: r.topicIDs["leek"], Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{
			{Partition: r.random.Int32N(5), Offset: 1, LeaderEpoch: -1},
		}}},
	})
}

func (r *consumerRun) fetchOffsets() {
	m := r.sender()
	asked := kmsg.OffsetFetchRequestGroup{Group: m.group, MemberID: &m.id, MemberEpoch: m.generation}
	if m.id == "" && m.generation < 0 { // with an epoch, a null id makes Kafka fail
		asked.MemberID = mostly(r.pair, nil, &m.id)
	}
	if pick(r.pair, true, false) {
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: "leek", TopicID: r.topicIDs["leek"], Partitions: []int32{0, 3}}}
	}
	compare[kmsg.Response](r.pair, &kmsg.OffsetFetchRequest{Version: pick[int16](r.pair, 8, 9, 10), Groups: []kmsg.OffsetFetchRequestGroup{asked}})
}

func (r *consumerRun) describe() {
	r.describeConsumerGroups(mostly(r.pair, []string{"crowd", "alone"}, []string{"absent", "", "warm"})...)
}

func (r *consumerRun) administer() {
	c := r.someone()
	r.repeat(1,
		func() { r.describeGroups(c.group) },
		func() { r.heartbeatAs(c.member) },
		func() { compare[kmsg.Response](r.pair, r.syncRequest(c.member)) },
		func() { compare[kmsg.Response](r.pair, &kmsg.DeleteGroupsRequest{Groups: []string{c.group}}) },
		func() {
			compare[kmsg.Response](r.pair, &kmsg.OffsetDeleteRequest{Group: c.group, Topics: []kmsg.OffsetDeleteRequestTopic{
				{Topic: pick(r.pair, "leek", "radish"), Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}},
			}})
		},
		func() {
			compare[kmsg.Response](r.pair, &kmsg.ListGroupsRequest{
				Version: r.version(wire.ListGroups), TypesFilter: pick(r.pair, nil, []string{"Consumer"}, []string{"classic"}),
				StatesFilter: pick(r.pair, nil, []string{"Stable"}, []string{"assigning", "Reconciling"}),
			})
		},
	)
}

// changeTopic creates, grows and deletes a topic in turn.
func (r *consumerRun) changeTopic() {
	topic := compare[*kmsg.MetadataResponse](r.pair, &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{Topic: new("fickle")}}}).Topics[0]
	switch len(topic.Partitions) {
	case 0:
		r.createTopic("fickle", 2)
	case 2:
		compare[kmsg.Response](r.pair, &kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "fickle", Count: 7}}})
	default:
		compare[kmsg.Response](r.pair, &kmsg.DeleteTopicsRequest{Version: 1, TimeoutMillis: 60_000, TopicNames: []string{"fickle"}})
	}
	r.settle()
}

// askEach sends each server the request, with its own topic ids, and returns the answers without comparing them.
func askEach[Response kmsg.Response](p *pair, request kmsg.Request) (theirs, ours Response) {
	p.send(p.link, request)
	return p.readOrClosed(p.link.kafka, request).(Response), p.readOrClosed(p.link.headgate, request).(Response)
}

// In version 0 the server chooses a member's id.
func (p *pair) compareChosenMemberID() {
	c := &consumer{member: member{group: "nameless"}, topics: []string{"leek"}}
	request := p.fullBeat(c)
	request.Version = 0
	theirs, ours := askEach[*kmsg.ConsumerGroupHeartbeatResponse](p, request)
	p.aliases.pair(*theirs.MemberID, *ours.MemberID)
	p.judge(request, flatten(sortSets(theirs), nil), flatten(ours, p.aliases.reversed()))
	c.id = *theirs.MemberID
	c.note(theirs)
	p.acknowledge(c)
	p.describeConsumerGroups(c.group)
	p.depart(c, -1)
}

func (p *pair) compareUniformShares() {
	targets := func(response *kmsg.ConsumerGroupDescribeResponse) (counts []int) {
		for _, m := range response.Groups[0].Members {
			count := 0
			for _, topic := range m.TargetAssignment.TopicPartitions {
				count += len(topic.Partitions)
			}
			counts = append(counts, count)
		}
		slices.Sort(counts)
		return counts
	}
	var members []*consumer
	for i, topics := range [][]string{{"leek", "radish"}, {"leek", "radish"}, {"leek", "radish"}, {"radish"}, {"leek"}} {
		members = append(members, &consumer{member: member{group: "uniform", id: strconv.Itoa(i)}, topics: topics})
		askEach[kmsg.Response](p, p.fullBeat(members[i]))
		theirs, ours := askEach[*kmsg.ConsumerGroupDescribeResponse](p, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"uniform"}})
		if want, got := targets(theirs), targets(ours); len(got) != i+1 || got[0] < want[0] || got[i] > want[i] {
			p.t.Errorf("%d members get %v partitions from Kafka, and %v from Headgate", i+1, want, got)
		}
	}
	for _, c := range members {
		p.depart(c, -1)
	}
}

// Kafka matches a pattern in the background, so only the outcome can be compared.
func (p *pair) comparePatterns() {
	for i, pattern := range []string{"lee.*", "leek|radish", "lee", "(?i)RADISH", `^\pL{3}k$`, "l|leek", `\Qleek`, "__consumer.*"} {
		c := &consumer{member: member{group: "pattern" + strconv.Itoa(i), id: "first"}, assignor: new("range"), topics: []string{}}
		p.enter(c)
		request := p.fullBeat(c)
		request.Version, request.SubscribedTopicRegex = 1, &pattern
		theirs, ours := askEach[*kmsg.ConsumerGroupHeartbeatResponse](p, request)
		c.note(theirs)
		harness.Eventually(p.t, "Kafka has matched "+pattern, func() bool {
			c.note(ask[*kmsg.ConsumerGroupHeartbeatResponse](p.t, p.link.kafka, p.beat(c)))
			return c.generation == ours.MemberEpoch
		})
		p.acknowledge(c)
		p.describeConsumerGroups(c.group)
		if len(c.told) > 0 { // so Kafka is known to be done
			second := &consumer{member: member{group: c.group, id: "second"}, assignor: c.assignor}
			request.MemberID, request.MemberEpoch = second.id, 0
			p.sendBeat(second, request)
			for _, each := range []*consumer{c, c, second} {
				p.acknowledge(each)
			}
			unsubscribe := p.beat(c)
			unsubscribe.Version, unsubscribe.SubscribedTopicRegex = 1, new("")
			p.sendBeat(c, unsubscribe)
			p.describeConsumerGroups(c.group)
			p.depart(second, -1)
		}
		p.depart(c, -1)
	}
}
