package proxy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The embedded log does its own matching, so unlike the proxy it can take any regular expression.
func TestEmbeddedLogMatchesOnlyTopicsThatMayBeDescribed(t *testing.T) {
	t.Parallel()
	g := startGuarded(t, ordersPolicy, "--set=group.consumer.assignment.interval.ms=0")
	alice, root := g.as("alice"), g.as("root")
	_, ids := root.topics(true, "orders-eu", "orders-us", "orders-audit", "secret")
	assigned := func(c *connection, group, member string) string {
		response := ask[*kmsg.ConsumerGroupHeartbeatResponse](c, &kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: group, MemberID: member, SubscribedTopicRegex: new("[a-z].*"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		})
		equal(t, "error", response.ErrorCode, 0)
		var names []string
		for name, id := range ids {
			if slices.ContainsFunc(response.Assignment.Topics, func(each kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic) bool { return each.TopicID == id }) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return fmt.Sprint(len(response.Assignment.Topics), names)
	}
	equal(t, "alone", assigned(alice, "alice-1", "alice"), "2 [orders-eu orders-us]")
	equal(t, "a super user beside her", assigned(root, "alice-1", "root"), "2 [orders-audit secret]")
	equal(t, "beside a super user", assigned(alice, "alice-1", "alice"), "2 [orders-eu orders-us]")
	described := ask[*kmsg.ConsumerGroupDescribeResponse](alice, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"alice-1"}}).Groups[0]
	equal(t, "a description with hidden topics", fmt.Sprint(described.ErrorCode, len(described.Members)), "29 0")

	g.change(strings.Replace(ordersPolicy, "orders-audit", "orders-us", 1))
	equal(t, "after a denial", strings.Contains(assigned(alice, "alice-1", "alice"), "orders-us"), false)
	equal(t, "in a new group", assigned(alice, "alice-2", "alice"), "2 [orders-audit orders-eu]")
}
