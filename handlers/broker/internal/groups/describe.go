package groups

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	firstDescribeVersionWithGroupNotFound = 6

	groupType = "classic"

	// allGroupOperations is what anybody may do to a group, since there are no ACLs.
	allGroupOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
		1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs
)

// Describe reports the groups' states and members.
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
				result.ErrorCode, result.ErrorMessage = int16(wire.GroupIDNotFound), new(fmt.Sprintf("Group %s not found.", id))
			}
		case g.bytes > budget:
			result.ErrorCode, result.ErrorMessage = int16(wire.InvalidRequest), new("The request repeats its groups too often.")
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
	response := new(kmsg.ListGroupsResponse)
	if !passes(request.TypesFilter, groupType) {
		return response
	}
	wanted := make(map[state]bool)
	for _, s := range []state{empty, preparing, completing, stable} {
		wanted[s] = passes(request.StatesFilter, string(s))
	}
	c.mu.Lock()
	defer c.unlock()
	for _, id := range slices.Sorted(maps.Keys(c.groups)) {
		if g := c.groups[id]; wanted[g.state] {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{
				Group: id, ProtocolType: g.protocolType, GroupState: string(g.state), GroupType: groupType,
			})
		}
	}
	return response
}

func passes(filter []string, value string) bool {
	return len(filter) == 0 ||
		slices.ContainsFunc(filter, func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), value) })
}
