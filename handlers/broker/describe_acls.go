package broker

// DescribeAcls, v1-3. It shows the policy's rules, and is served only if there is a policy.

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/handlers/policy"
	"github.com/headgate-kafka/headgate/wire"
)

// wildcard is Kafka's name for every resource, and for every host.
const wildcard = "*"

type aclResource struct {
	kind    kmsg.ACLResourceType
	pattern kmsg.ACLResourcePatternType
	name    string
}

func (b *Broker) rules() *authorizer.Rules { return (*authorizer.Live)(b.config.Policy).Rules() }

func (b *Broker) describeACLs(_ *dispatch.Call, filter *kmsg.DescribeACLsRequest) kmsg.Response {
	found := map[aclResource][]kmsg.DescribeACLsResponseResourceACL{}
	principals := b.rules().Principals
	for _, name := range slices.Sorted(maps.Keys(principals)) {
		for _, rule := range principals[name].Rules {
			resource, permission := resourceOf(rule), kmsg.ACLPermissionTypeAllow
			if rule.Deny {
				permission = kmsg.ACLPermissionTypeDeny
			}
			for _, operation := range rule.Operations {
				acl := kmsg.DescribeACLsResponseResourceACL{Principal: name, Host: wildcard, Operation: operation, PermissionType: permission}
				if matchesResource(filter, resource) && matchesACL(filter, acl) {
					found[resource] = append(found[resource], acl)
				}
			}
		}
	}
	response := kmsg.NewPtrDescribeACLsResponse()
	for resource, acls := range found {
		response.Resources = append(response.Resources, kmsg.DescribeACLsResponseResource{
			ResourceType: resource.kind, ResourceName: resource.name, ResourcePatternType: resource.pattern, ACLs: acls,
		})
	}
	slices.SortFunc(response.Resources, func(a, b kmsg.DescribeACLsResponseResource) int {
		return cmp.Or(cmp.Compare(a.ResourceType, b.ResourceType), cmp.Compare(a.ResourceName, b.ResourceName), cmp.Compare(a.ResourcePatternType, b.ResourcePatternType))
	})
	return response
}

func resourceOf(rule policy.Rule) aclResource {
	switch {
	case !rule.Prefix:
		return aclResource{rule.Type, kmsg.ACLResourcePatternTypeLiteral, rule.Name}
	case rule.Name == "":
		return aclResource{rule.Type, kmsg.ACLResourcePatternTypeLiteral, wildcard}
	}
	return aclResource{rule.Type, kmsg.ACLResourcePatternTypePrefixed, rule.Name}
}

func matchesResource(filter *kmsg.DescribeACLsRequest, resource aclResource) bool {
	name, pattern := filter.ResourceName, filter.ResourcePatternType
	switch {
	case filter.ResourceType != kmsg.ACLResourceTypeAny && filter.ResourceType != resource.kind:
		return false
	case pattern != kmsg.ACLResourcePatternTypeMatch:
		return (pattern == kmsg.ACLResourcePatternTypeAny || pattern == resource.pattern) && (name == nil || *name == resource.name)
	case name == nil:
		return true
	case resource.pattern == kmsg.ACLResourcePatternTypePrefixed:
		return strings.HasPrefix(*name, resource.name)
	}
	return *name == resource.name || resource.name == wildcard
}

func matchesACL(filter *kmsg.DescribeACLsRequest, acl kmsg.DescribeACLsResponseResourceACL) bool {
	return (filter.Principal == nil || *filter.Principal == acl.Principal) && (filter.Host == nil || *filter.Host == acl.Host) &&
		(filter.Operation == kmsg.ACLOperationAny || filter.Operation == acl.Operation) &&
		(filter.PermissionType == kmsg.ACLPermissionTypeAny || filter.PermissionType == acl.PermissionType)
}

// refusePolicyChange answers CreateAcls, DeleteAcls and AlterClientQuotas.
func (b *Broker) refusePolicyChange(call *dispatch.Call) {
	reply, err := refusal.Append(call.Buffer(), call.Header, call.Body, refusal.Reason{
		Code: wire.PolicyViolation, Message: "ACLs and quotas come from Headgate's policy file: edit " + b.rules().Source,
	})
	if err != nil {
		call.Malformed(err)
		return
	}
	call.Reply(reply)
}
