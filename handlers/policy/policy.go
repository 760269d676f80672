// Package policy describes who may do what, and how fast. It holds only data: give a [Document] to
// handlers.NewPolicy to have it enforced.
package policy

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire/client"
)

const (
	// Everyone is the principal whose rules all principals have too, and whose quotas are their defaults.
	Everyone = "User:*"
	// AnyClient is the client id whose quotas each client id has by default.
	AnyClient = "*"
	// ClusterName is the one name that the resource type of the cluster has.
	ClusterName = "kafka-cluster"
)

// Document is a whole policy.
type Document struct {
	// Source names the file, for messages.
	Source     string
	Principals map[string]Principal
	// ClientQuotas are by client id, for connections whose principal has no quota of that kind.
	ClientQuotas map[string]Quotas
	// SuperUsers may do everything. Their quotas still apply.
	SuperUsers []string
	// ClusterCreatesNoTopics says that Metadata never creates a topic, so that a missing one is unknown to everybody.
	ClusterCreatesNoTopics bool
}

// Principal is what a policy says of one user.
type Principal struct {
	Rules []Rule
	// Quotas are shared by all of the principal's connections.
	Quotas Quotas
	// ClientQuotas replace those for single client ids.
	ClientQuotas map[string]Quotas
	// Upstream, if set, is the login with which a proxy acts for this principal at the brokers.
	Upstream *client.Credentials
}

// Rule allows or denies operations on the resources that a name or a prefix matches. The empty prefix matches all.
type Rule struct {
	Deny       bool
	Type       kmsg.ACLResourceType
	Name       string
	Prefix     bool
	Operations []kmsg.ACLOperation
	Line       int // in the source
}

// Quotas are limits. Zero is none.
type Quotas struct {
	ProducerByteRate, ConsumerByteRate, RequestRate int64 // each second
	// Connections counts only for a principal, not for a client id.
	Connections int64
}

// An Act is an operation on a resource.
type Act struct {
	Operation kmsg.ACLOperation
	Type      kmsg.ACLResourceType
	Name      string
}

// Outcome is whether an act is allowed, and why, as the end of a sentence.
type Outcome struct {
	Allowed bool
	Reason  string
	Rule    *Rule // that decided, if one did
}
