package groups

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/assignor"
	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/wire"
)

const consumerSession = 45 * time.Second

// A reader plays one member of testGroup by KIP-848.
type reader struct {
	f        *fixture
	id       string
	instance *string
	topics   []string
	pattern  string
	assignor *string
	rights   *authorizer.Rights

	code  wire.ErrorCode // of the last response
	epoch int32
	told  []partition // in the last response
	held  []partition // it takes what it is told at once, and lets go only in letGo
}

func (f *fixture) reader(id string) *reader {
	return &reader{f: f, id: id, topics: []string{testTopic}}
}

// request says everything.
func (r *reader) request() *heartbeatRequest {
	request := &heartbeatRequest{
		Version: 1, Group: testGroup, MemberID: r.id, MemberEpoch: r.epoch, InstanceID: r.instance, RebalanceTimeoutMillis: int32(round.Milliseconds()),
		SubscribedTopicNames: append([]string{}, r.topics...), SubscribedTopicRegex: new(r.pattern), ServerAssignor: r.assignor,
		Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	for id, indexes := range byTopic(r.held) {
		request.Topics = append(request.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: id, Partitions: indexes})
	}
	return request
}

func (r *reader) send(request *heartbeatRequest) answer[*heartbeatResponse] {
	result := newAnswer[*heartbeatResponse]()
	r.f.ConsumerHeartbeat(request, Client{ID: r.id, Host: "/127.0.0.1"}, r.rights, result.set)
	return result
}

func (r *reader) note(response *heartbeatResponse) {
	if r.code = wire.ErrorCode(response.ErrorCode); r.code != wire.None {
		r.epoch, r.told, r.held = joinEpoch, nil, nil
		return
	}
	r.epoch = response.MemberEpoch
	if response.Assignment != nil {
		r.told = nil
		for _, topic := range response.Assignment.Topics {
			for _, index := range topic.Partitions {
				r.told = append(r.told, partition{Topic: topic.TopicID, Index: index})
			}
		}
		r.held = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(r.held, r.told)), assignor.Compare))
	}
}

func (r *reader) beat(want wire.ErrorCode) *reader {
	r.f.t.Helper()
	r.note(r.send(r.request()).get(r.f.t))
	same(r.f.t, r.id+"'s heartbeat", r.code, want)
	return r
}

func (r *reader) letGo() *reader {
	r.held = r.told
	return r
}

func (r *reader) leave(epoch int32) {
	r.epoch, r.told, r.held = epoch, nil, nil
	r.note(r.send(r.request()).get(r.f.t))
	r.epoch = joinEpoch
}

func (r *reader) wantTold(want string) {
	r.f.t.Helper()
	var names []string
	for _, p := range r.told {
		names = append(names, fmt.Sprint(r.f.store.TopicByID(p.Topic).Name, p.Index))
	}
	slices.Sort(names)
	same(r.f.t, r.id+"'s assignment", strings.Join(names, " "), want)
}

func (r *reader) commit(index, epoch int32, want wire.ErrorCode) {
	r.f.t.Helper()
	request := commitRequest(testTopic, 0)
	request.Version, request.MemberID, request.Generation, request.Topics[0].Partitions[0].Partition = 9, r.id, epoch, index
	r.f.commit(request, want)
}

// settle has the members follow their heartbeats until the group is stable.
func (f *fixture) settle(members ...*reader) {
	f.t.Helper()
	for range 4 {
		for _, r := range members {
			r.letGo().beat(wire.None)
		}
	}
	same(f.t, "state", f.describedConsumers().State, string(stable))
}

func (f *fixture) describedConsumers() kmsg.ConsumerGroupDescribeResponseGroup {
	return f.DescribeConsumerGroups(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{testGroup}}).Groups[0]
}

// dump is all that a restart must keep of testGroup.
func (f *fixture) dump() string {
	g := f.consumerGroups[testGroup]
	if g == nil {
		return ""
	}
	text := fmt.Sprintln(g.epoch, g.targetEpoch, g.subscribed, g.votes, g.supporters, len(g.owners))
	for _, m := range g.roster() {
		text += dumpMember(m)
	}
	return text
}

func dumpMember(m *consumerMember) string {
	return fmt.Sprintln(m.id, *cmp.Or(m.instanceID, new("")), m.client, m.rebalanceMillis, m.sessionMillis, m.topics, m.pattern, m.protocols,
		m.epoch, m.previousEpoch, m.progress, m.target, m.assigned, m.revoking)
}

func (f *fixture) checkConsumerAccounts() {
	f.t.Helper()
	for _, g := range f.consumerGroups {
		owners, bytes := make(map[partition]*consumerMember), int64(0)
		for _, m := range g.members {
			bytes += m.size(m.id)
			for _, p := range sortedPartitions(m.assigned, m.revoking) {
				same(f.t, "another holder", owners[p], nil)
				owners[p] = m
			}
		}
		for key, p := range g.patterns {
			bytes += key.size() + p.bytesOf(p.topics)
		}
		same(f.t, "the owners are the holders", maps.Equal(g.owners, owners), true)
		same(f.t, "bytes of members and patterns", g.ownBytes, bytes)
		same(f.t, "bytes charged", g.bytes, g.size())
		same(f.t, "a classic group of the same name", f.groups[g.id], nil)
	}
}
