package limits

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var groupTrials = map[string]func(*trial){
	"Members of a group": func(x *trial) {
		x.serve(x.lower(3), "group.initial.rebalance.delay.ms=10m")
		for range x.limit {
			x.dial().send(joinRequest("group", 0))
		}
		x.waitForMetric(x.limit, "headgate_group_members")
		x.refused(x.join(x.dial(), joinRequest("group", 0)))
	},
	"Memory for groups, members and offsets": func(x *trial) {
		x.serve()
		c, groups, step := x.dial(), 0, x.limit/256
		join := func(metadataBytes int) error {
			err := x.join(c, joinRequest(fmt.Sprintf("%04d", groups), metadataBytes))
			if err == nil { // A refusal leaves its group, empty, for the next try.
				groups++
			}
			return err
		}
		x.must(join(0))
		overhead := x.groupStateBytes()
		left := x.limit - overhead
		for ; left > step; left -= step {
			x.accepted(join(step - overhead))
		}
		x.refused(join(left - overhead + 1))
		x.accepted(join(left - overhead))
		x.waitForMetric(x.limit, "headgate_group_state_bytes")
		x.server.WaitForLog(x.setting)
	},
	"Metadata of an offset": func(x *trial) {
		x.serveTopic(1)
		x.bothSides(func(n int) error { return x.commit(commitRequest("group", strings.Repeat("é", n))) })
	},
	"One commit": func(x *trial) {
		x.serveTopic(1)
		x.bothSides(func(n int) error { return x.commit(commitOfSize(n)) })
	},
	"Name of a group": func(x *trial) {
		x.serveTopic(1)
		x.bothSides(func(n int) error { return x.commit(commitRequest(strings.Repeat("g", n), "")) })
	},
	"Name of an instance or a protocol": func(x *trial) {
		x.serve()
		for i, rename := range []func(*kmsg.JoinGroupRequest, string){
			func(request *kmsg.JoinGroupRequest, name string) { request.InstanceID = &name },
			func(request *kmsg.JoinGroupRequest, name string) { request.ProtocolType = name },
			func(request *kmsg.JoinGroupRequest, name string) { request.Protocols[0].Name = name },
		} {
			x.bothSides(func(n int) error {
				request := joinRequest(fmt.Sprint(i, "-", n), 0)
				request.Version, request.InstanceID = 6, new("static")
				rename(request, strings.Repeat("n", n))
				return x.join(x.dial(), request)
			})
		}
	},
	"Part of a member ID that is the client's name": func(x *trial) {
		x.serve()
		x.capped(func(n int) int {
			request := joinRequest(fmt.Sprint(n), 0)
			request.Version, request.InstanceID = 6, new(strings.Repeat("n", n))
			return strings.Count(mustAsk[*kmsg.JoinGroupResponse](x, x.dial(), request).MemberID, "n")
		})
	},
	"Repeats in a DescribeGroups or OffsetFetch response": func(x *trial) {
		x.serve()
		x.must(x.join(x.dial(), joinRequest("group", 0)))
		each := x.groupStateBytes()
		describe := func(repeats int) error {
			request := &kmsg.DescribeGroupsRequest{Groups: slices.Repeat([]string{"group"}, 1+repeats)}
			return errorOf(mustAsk[*kmsg.DescribeGroupsResponse](x, x.dial(), request).Groups[repeats].ErrorCode)
		}
		x.accepted(describe(x.limit / each))
		x.refused(describe(x.limit/each + 1))
	},
}

// joinRequest has the last version in which a new member need not ask twice.
func joinRequest(group string, metadataBytes int) *kmsg.JoinGroupRequest {
	const tenMinutes = 600_000
	return &kmsg.JoinGroupRequest{
		Version: 3, Group: group, SessionTimeoutMillis: tenMinutes, RebalanceTimeoutMillis: tenMinutes, ProtocolType: "test",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: make([]byte, metadataBytes)}},
	}
}

func (x *trial) join(c *client, request *kmsg.JoinGroupRequest) error {
	return errorOf(mustAsk[*kmsg.JoinGroupResponse](x, c, request).ErrorCode)
}

// commitOfSize reaches its size by a long group name, which counts for each offset.
func commitOfSize(size int) kmsg.Request {
	const each, overhead = 32 << 10, 160
	metadata := make([]string, size/each)
	metadata[0] = strings.Repeat("m", size%each)
	return commitRequest(strings.Repeat("g", each-overhead-len(topic)), metadata...)
}

// commitRequest commits the first partition once for each metadata.
func commitRequest(group string, metadata ...string) kmsg.Request {
	offsets := kmsg.OffsetCommitRequestTopic{Topic: topic}
	for i := range metadata {
		offsets.Partitions = append(offsets.Partitions, kmsg.OffsetCommitRequestTopicPartition{Metadata: &metadata[i]})
	}
	return &kmsg.OffsetCommitRequest{Version: 8, Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{offsets}}
}

func (x *trial) commit(request kmsg.Request) error {
	return errorOf(mustAsk[*kmsg.OffsetCommitResponse](x, x.dial(), request).Topics[0].Partitions[0].ErrorCode)
}

func (x *trial) groupStateBytes() int { return int(x.server.Metric("headgate_group_state_bytes")) }
