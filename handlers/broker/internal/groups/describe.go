package groups

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstDescribeVersionWithGroupNotFound = 6

	classicType  = "classic"
	consumerType = "consumer"

	// allGroupOperations is what anybody may do to a group, since there are no ACLs.
	allGroupOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
)

// Describe reports classic groups' states and members. As in Kafka, it does not know a consumer group.
func (c *Coordinator) Describe(request *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	c.mu.Lock()
	defer c.unlock()
	budget := c.budget.ResponseBytes()
	response := &kmsg.DescribeGroupsResponse{Groups: make([]kmsg.DescribeGroupsResponseGroup, len(request.Groups))}
	for i, id := range request.Groups {
		result := &response.Groups[i]
		result.Default()
		result.Group = id
		switch g := c.groups[id]; {
		case g == nil:
			result.State = string(dead)
			if request.Version >= firstDescribeVersionWithGroupNotFound {
				result.ErrorCode, result.ErrorMessage = int16(wire.GroupIDNotFound), new(c.whyNotClassic(id))
			}
		case g.bytes > budget:
			result.ErrorCode, result.ErrorMessage = int16(wire.InvalidRequest), new(repeatsMessage)
		default:
			budget -= g.bytes
			g.describe(result)
		}
		if request.IncludeAuthorizedOperations && result.ErrorCode == 0 {
			result.AuthorizedOperations = allGroupOperations
		}
	}
	return response
}

func (c *Coordinator) whyNotClassic(id string) string {
	if c.consumerGroups[id] != nil {
		return fmt.Sprintf("Group %s is not a classic group.", id)
	}
	return fmt.Sprintf("Group %s not found.", id)
}

// describe leaves out the protocol and its metadata during a rebalance, when the protocol may be about to change.
func (g *group) describe(result *kmsg.DescribeGroupsResponseGroup) {
	result.State, result.ProtocolType = string(g.state), g.protocolType
	if g.state == stable {
		result.Protocol = g.protocol
	}
	for _, m := range g.roster() {
		described := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.id, InstanceID: m.instanceID, ClientID: m.client.ID, ClientHost: m.client.Host, MemberAssignment: m.assignment,
		}
		if g.state == stable {
			described.ProtocolMetadata = m.metadata(g.protocol)
		}
		result.Members = append(result.Members, described)
	}
}

// List names the groups that pass the request's filters, in order.
func (c *Coordinator) List(request *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	wanted := make(map[state]bool)
	for _, s := range []state{empty, preparing, completing, assigning, reconciling, stable} {
		wanted[s] = passes(request.StatesFilter, string(s))
	}
	wantsClassic, wantsConsumer := passes(request.TypesFilter, classicType), passes(request.TypesFilter, consumerType)
	response := new(kmsg.ListGroupsResponse)
	add := func(id, protocolType string, s state, groupType string) {
		if wanted[s] {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{
				Group: id, ProtocolType: protocolType, GroupState: string(s), GroupType: groupType,
			})
		}
	}
	c.mu.Lock()
	if wantsClassic {
		for _, g := range c.groups {
			add(g.id, g.protocolType, g.state, classicType)
		}
	}
	if wantsConsumer {
		for _, g := range c.consumerGroups {
			add(g.id, consumerProtocolType, g.state(), consumerType)
		}
	}
	c.unlock()
	slices.SortFunc(response.Groups, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	return response
}

func passes(filter []string, value string) bool {
	return len(filter) == 0 ||
		slices.ContainsFunc(filter, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), value) })
}
