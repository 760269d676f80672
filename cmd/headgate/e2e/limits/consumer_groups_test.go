package limits

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var consumerGroupTrials = map[string]func(*trial){
	"Members of a group of the consumer protocol": func(x *trial) {
		x.serve(x.lower(3))
		for i := range x.limit {
			x.accepted(x.heartbeat(joiningHeartbeat("group", strconv.Itoa(i))))
		}
		x.refused(x.heartbeat(joiningHeartbeat("group", "another")))
		x.accepted(x.heartbeat(joiningHeartbeat("group", "0")))
	},
	"Partitions that all such groups read": func(x *trial) {
		const partitions = 10_000
		x.serveTopic(partitions)
		groups := 0
		for x.heartbeat(joiningHeartbeat(strconv.Itoa(groups), "only")) == nil {
			groups++
		}
		if got := groups * partitions; got > x.limit || got < x.limit-x.limit/100-partitions {
			x.Fatalf("%d partitions were taken, want about %d", got, x.limit)
		}
		x.refused(x.heartbeat(joiningHeartbeat("another", "only")))
	},
	"Regular expression of such a member": func(x *trial) {
		x.serve()
		for _, pattern := range []func(n int) string{
			func(n int) string { return strings.Repeat("x", n) },
			func(n int) string { return strings.Repeat("x{1000}", n/1000) + fmt.Sprintf("y{%d}", n%1000-1) }, // and one for joining them
		} {
			x.bothSides(func(n int) error {
				request := joiningHeartbeat("group", "only")
				request.SubscribedTopicRegex = new(pattern(n))
				return x.heartbeat(request)
			})
		}
	},
	"Name in such a member's heartbeat": func(x *trial) {
		x.serve()
		for i, rename := range []func(*kmsg.ConsumerGroupHeartbeatRequest, string){
			func(request *kmsg.ConsumerGroupHeartbeatRequest, name string) { request.Group = name },
			func(request *kmsg.ConsumerGroupHeartbeatRequest, name string) { request.MemberID = name },
			func(request *kmsg.ConsumerGroupHeartbeatRequest, name string) { request.InstanceID = &name },
			func(request *kmsg.ConsumerGroupHeartbeatRequest, name string) { request.RackID = &name },
			func(request *kmsg.ConsumerGroupHeartbeatRequest, name string) { request.SubscribedTopicNames[0] = name },
		} {
			x.bothSides(func(n int) error {
				request := joiningHeartbeat(strconv.Itoa(i), "only")
				rename(request, strings.Repeat("n", n))
				return x.heartbeat(request)
			})
		}
	},
	"Subscription of such a member": func(x *trial) {
		x.definedIn("handlers/broker/internal/groups/limits.go", "maxProfileBytes")
		x.triedIn("handlers/broker/internal/groups/consumer_test.go", "TestSubscriptionMustFitInTheJournal")
	},
	"Subscription of a classic member in such a group": func(x *trial) {
		x.serve()
		x.must(x.heartbeat(joiningHeartbeat("group", "only")))
		x.bothSides(func(n int) error {
			request := joinRequest("group", n)
			request.ProtocolType = "consumer"
			return x.join(x.dial(), request)
		})
	},
	"Value of a group config": func(x *trial) {
		x.serve()
		x.bothSides(func(n int) error {
			request := &kmsg.IncrementalAlterConfigsRequest{Version: 1, Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "group",
				Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "streams.rack.aware.assignment.tags", Value: new(strings.Repeat("t", n))}},
			}}}
			return errorOf(mustAsk[*kmsg.IncrementalAlterConfigsResponse](x, x.dial(), request).Resources[0].ErrorCode)
		})
	},
}

func joiningHeartbeat(group, member string) *kmsg.ConsumerGroupHeartbeatRequest {
	return &kmsg.ConsumerGroupHeartbeatRequest{
		Version: 1, Group: group, MemberID: member, SubscribedTopicNames: []string{topic}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

func (x *trial) heartbeat(request *kmsg.ConsumerGroupHeartbeatRequest) error {
	c := x.dial()
	defer c.close()
	return errorOf(mustAsk[*kmsg.ConsumerGroupHeartbeatResponse](x, c, request).ErrorCode)
}
