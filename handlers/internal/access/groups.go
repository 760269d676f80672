package access

import (
	"regexp/syntax"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/handlers/policy"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstManyCoordinators  = 4 // of FindCoordinator
	groupCoordinator       = 0
	transactionCoordinator = 1

	// maxPatternBytes is the longest regular expression that is parsed to find its prefix.
	maxPatternBytes = 1 << 10
	patternDenial   = "the broker matches a regular expression, so Headgate's policy allows only one that starts with a prefix under which " +
		"the client may describe every topic; name the topics, or use the classic group protocol"
)

func (c *check) findCoordinator(r *kmsg.FindCoordinatorRequest) {
	judge := func(key string) wire.ErrorCode {
		switch r.CoordinatorType {
		case groupCoordinator:
			return c.group(describe, key)
		case transactionCoordinator:
			return c.transaction(describe, key)
		}
		return c.cluster(clusterAction)
	}
	if r.Version < firstManyCoordinators {
		c.require(r, judge(r.CoordinatorKey))
		return
	}
	each(c, r, &r.CoordinatorKeys, func(r *kmsg.FindCoordinatorResponse) *[]kmsg.FindCoordinatorResponseCoordinator {
		return &r.Coordinators
	}, judge)
}

func (c *check) consumerGroupHeartbeat(r *kmsg.ConsumerGroupHeartbeatRequest) {
	code := c.group(read, r.Group)
	for i := 0; i < len(r.SubscribedTopicNames) && code == wire.None; i++ {
		code = c.topic(describe, r.SubscribedTopicNames[i])
	}
	passed := c.require(r, code)
	if !passed || c.MatchesPatterns || r.SubscribedTopicRegex == nil || *r.SubscribedTopicRegex == "" {
		return
	}
	matched := policy.Act{Operation: describe, Type: topicType, Name: literalPrefix(*r.SubscribedTopicRegex)}
	if !c.Rights.AllowsAll(matched) {
		matched.Name = *r.SubscribedTopicRegex
		c.report(Denial{matched, patternDenial})
		c.refuse(r, refusal.Reason{Code: wire.TopicAuthorizationFailed, Message: patternDenial})
	}
}

// literalPrefix is what every name starts with that a pattern matches. Kafka too uses RE2, on whole names.
func literalPrefix(pattern string) string {
	if len(pattern) > maxPatternBytes {
		return ""
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl) // Compiling could take far more than the pattern's size.
	if err != nil {
		return ""
	}
	parts := []*syntax.Regexp{parsed}
	if parsed.Op == syntax.OpConcat {
		parts = parsed.Sub
	}
	if parts[0].Op == syntax.OpBeginText && len(parts) > 1 {
		parts = parts[1:]
	}
	if parts[0].Op != syntax.OpLiteral || parts[0].Flags&syntax.FoldCase != 0 {
		return ""
	}
	return string(parts[0].Rune)
}

func (c *check) describeGroups(r *kmsg.DescribeGroupsRequest) {
	if r.IncludeAuthorizedOperations {
		amend(c, func(response *kmsg.DescribeGroupsResponse) {
			for i := range response.Groups {
				c.narrow(&response.Groups[i].AuthorizedOperations, groupType, response.Groups[i].Group)
			}
		})
	}
	each(c, r, &r.Groups, func(r *kmsg.DescribeGroupsResponse) *[]kmsg.DescribeGroupsResponseGroup { return &r.Groups },
		func(name string) wire.ErrorCode { return c.group(describe, name) })
}

func (c *check) consumerGroupDescribe(r *kmsg.ConsumerGroupDescribeRequest) {
	hidden := func(t kmsg.AssignmentTopicPartition) bool { return c.topic(describe, t.Topic) != wire.None }
	hasHidden := func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
		return slices.ContainsFunc(m.Assignment.TopicPartitions, hidden) || slices.ContainsFunc(m.TargetAssignment.TopicPartitions, hidden)
	}
	amend(c, func(response *kmsg.ConsumerGroupDescribeResponse) {
		for i := range response.Groups {
			group := &response.Groups[i]
			c.narrow(&group.AuthorizedOperations, groupType, group.Group)
			if slices.ContainsFunc(group.Members, hasHidden) {
				refused := kmsg.NewConsumerGroupDescribeResponseGroup()
				refused.Group, refused.ErrorCode, refused.ErrorMessage = group.Group, int16(wire.TopicAuthorizationFailed), new(deniedMessage)
				*group = refused
			}
		}
	})
	each(c, r, &r.Groups, func(r *kmsg.ConsumerGroupDescribeResponse) *[]kmsg.ConsumerGroupDescribeResponseGroup {
		return &r.Groups
	},
		func(name string) wire.ErrorCode { return c.group(describe, name) })
}

func (c *check) listGroups() {
	if !c.mayOnCluster(describe) {
		amend(c, func(response *kmsg.ListGroupsResponse) {
			keep(&response.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return c.may(describe, groupType, g.Group) })
		})
	}
}

func (c *check) deleteGroups(r *kmsg.DeleteGroupsRequest) {
	each(c, r, &r.Groups, func(r *kmsg.DeleteGroupsResponse) *[]kmsg.DeleteGroupsResponseGroup { return &r.Groups },
		func(name string) wire.ErrorCode { return c.group(remove, name) })
}
