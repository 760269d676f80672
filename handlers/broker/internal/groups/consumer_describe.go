package groups

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// The types of member in a description.
const (
	classicMemberType  = 0
	consumerMemberType = 1
)

// DescribeConsumerGroups reports the groups' epochs and members, with what each holds and is to get.
func (c *Coordinator) DescribeConsumerGroups(request *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	c.mu.Lock()
	defer c.unlock()
	budget := c.budget.ResponseBytes()
	response := &kmsg.ConsumerGroupDescribeResponse{Groups: make([]kmsg.ConsumerGroupDescribeResponseGroup, len(request.Groups))}
	for i, id := range request.Groups {
		result := &response.Groups[i]
		result.Default()
		result.Group = id
		switch g := c.consumerGroups[id]; {
		case id == "":
			result.ErrorCode = int16(wire.InvalidGroupID)
		case g == nil:
			result.ErrorCode, result.ErrorMessage = int16(wire.GroupIDNotFound), messageOf(c.errNoConsumerGroup(id))
		case g.bytes > budget:
			result.ErrorCode, result.ErrorMessage = int16(wire.InvalidRequest), new(repeatsMessage)
		default:
			budget -= g.bytes
			c.describeConsumerGroup(g, result)
			if request.IncludeAuthorizedOperations {
				result.AuthorizedOperations = allGroupOperations
			}
		}
	}
	return response
}

func (c *Coordinator) describeConsumerGroup(g *consumerGroup, result *kmsg.ConsumerGroupDescribeResponseGroup) {
	result.State, result.Epoch, result.AssignmentEpoch, result.AssignorName = string(g.state()), g.epoch, g.targetEpoch, c.assignorOf(g)
	for _, m := range g.roster() {
		described := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: m.id, InstanceID: m.instanceID, RackID: m.rack, MemberEpoch: m.epoch, ClientID: m.client.ID, ClientHost: m.client.Host,
			SubscribedTopics: m.topics, SubscribedTopicRegex: new(m.pattern.text), MemberType: consumerMemberType,
			Assignment: c.describePartitions(sortedPartitions(m.assigned, m.revoking)), TargetAssignment: c.describePartitions(m.target),
		}
		if m.isClassic() {
			described.MemberType = classicMemberType
		}
		result.Members = append(result.Members, described)
	}
}

func (c *Coordinator) describePartitions(partitions []partition) (assignment kmsg.Assignment) {
	for id, indexes := range byTopic(partitions) {
		if topic := c.store.TopicByID(id); topic != nil {
			assignment.TopicPartitions = append(assignment.TopicPartitions, kmsg.AssignmentTopicPartition{TopicID: id, Topic: topic.Name, Partitions: indexes})
		}
	}
	return assignment
}
