package authorizer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/policy"
	"github.com/headgate-kafka/headgate/wire/client"
)

// userPrefix starts each principal that is known. One that a passed-through login did not reveal has no rights,
// since a rule that denies it something could not find it.
const userPrefix = "User:"

// operations is a set, with Kafka's bit for each.
type operations uint32

const (
	everyOperation   = ^operations(0)
	implyingDescribe = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationAlter
)

// effect is what some rules say together.
type effect struct{ allowed, denied operations }

func (e effect) with(other effect) effect {
	return effect{e.allowed | other.allowed, e.denied | other.denied}
}

func (e effect) allows(operation kmsg.ACLOperation) bool {
	return e.allowed&^e.denied&(1<<operation) != 0
}

// effect adds what an allowed operation implies in Kafka. A denied one implies nothing.
func effectOf(r *policy.Rule) effect {
	var set operations
	for _, operation := range r.Operations {
		set |= 1 << operation
	}
	if set&(1<<kmsg.ACLOperationAll) != 0 {
		set = everyOperation
	}
	if r.Deny {
		return effect{denied: set}
	}
	if set&implyingDescribe != 0 {
		set |= 1 << kmsg.ACLOperationDescribe
	}
	if set&(1<<kmsg.ACLOperationAlterConfigs) != 0 {
		set |= 1 << kmsg.ACLOperationDescribeConfigs
	}
	return effect{allowed: set}
}

func matches(r *policy.Rule, name string) bool {
	return name == r.Name || r.Prefix && strings.HasPrefix(name, r.Name)
}

// index is one principal's rules for one type of resource. A lookup costs by the number of different
// lengths among the prefixes, not by the number of rules.
type index struct {
	rules           []*policy.Rule
	names, prefixes map[string]effect
	lengths         []int // of the prefixes, ascending
}

func (x *index) add(rule *policy.Rule) {
	if x.rules == nil {
		x.names, x.prefixes = map[string]effect{}, map[string]effect{}
	}
	x.rules = append(x.rules, rule)
	if !rule.Prefix {
		x.names[rule.Name] = x.names[rule.Name].with(effectOf(rule))
		return
	}
	x.prefixes[rule.Name] = x.prefixes[rule.Name].with(effectOf(rule))
	if at, found := slices.BinarySearch(x.lengths, len(rule.Name)); !found {
		x.lengths = slices.Insert(x.lengths, at, len(rule.Name))
	}
}

// ofPrefixes is the effect on all names that start with start.
func (x *index) ofPrefixes(start string) (sum effect) {
	for _, length := range x.lengths {
		if length > len(start) {
			break
		}
		sum = sum.with(x.prefixes[start[:length]])
	}
	return sum
}

// grants is a principal, compiled.
type grants struct {
	policy.Principal
	byType [kmsg.ACLResourceTypeTransactionalId + 1]index
}

var noGrants = new(grants)

// Rules are a compiled document. They never change, so any goroutine may use them.
type Rules struct {
	policy.Document
	grants map[string]*grants
}

// Compile keeps the document, which must not change afterwards.
func Compile(document policy.Document) *Rules {
	rules := &Rules{Document: document, grants: map[string]*grants{}}
	for name, principal := range document.Principals {
		compiled := &grants{Principal: principal}
		for i := range principal.Rules {
			if rule := &principal.Rules[i]; rule.Type >= 0 && int(rule.Type) < len(compiled.byType) {
				compiled.byType[rule.Type].add(rule)
			}
		}
		rules.grants[name] = compiled
	}
	return rules
}

// Rights are one principal's under some rules.
type Rights struct {
	Rules     *Rules
	Principal string
	Super     bool

	own, common *grants
}

// Of returns a principal's rights.
func (r *Rules) Of(principal string) Rights {
	rights := Rights{Rules: r, Principal: principal, own: noGrants, common: noGrants}
	if !strings.HasPrefix(principal, userPrefix) {
		return rights
	}
	rights.Super = slices.Contains(r.SuperUsers, principal)
	if own := r.grants[principal]; own != nil {
		rights.own = own
	}
	if common := r.grants[policy.Everyone]; common != nil {
		rights.common = common
	}
	return rights
}

func (r *Rights) effectOn(kind kmsg.ACLResourceType, name string) effect {
	if r.Super {
		return effect{allowed: everyOperation}
	}
	return r.ofPrefixes(kind, name).with(r.own.byType[kind].names[name]).with(r.common.byType[kind].names[name])
}

func (r *Rights) ofPrefixes(kind kmsg.ACLResourceType, start string) effect {
	return r.own.byType[kind].ofPrefixes(start).with(r.common.byType[kind].ofPrefixes(start))
}

func (r *Rights) rulesFor(kind kmsg.ACLResourceType) []*policy.Rule {
	return slices.Concat(r.own.byType[kind].rules, r.common.byType[kind].rules)
}

// Allows decides as Kafka's authorizer does: a denial wins, and what no rule allows is denied. It does not keep the name.
func (r *Rights) Allows(act policy.Act) bool {
	return r.effectOn(act.Type, act.Name).allows(act.Operation)
}

// Operations returns those that are allowed on a resource, as the bits of Kafka's authorized_operations.
func (r *Rights) Operations(kind kmsg.ACLResourceType, name string) int32 {
	on := r.effectOn(kind, name)
	return int32(on.allowed &^ on.denied)
}

// AllowsSome reports whether an operation is allowed on any resource of a type.
func (r *Rights) AllowsSome(operation kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	allows := func(rule *policy.Rule) bool {
		if rule.Prefix {
			return r.ofPrefixes(kind, rule.Name).allows(operation)
		}
		return r.Allows(policy.Act{Operation: operation, Type: kind, Name: rule.Name})
	}
	return r.Super || slices.ContainsFunc(r.own.byType[kind].rules, allows) || slices.ContainsFunc(r.common.byType[kind].rules, allows)
}

// AllowsAll reports whether an act is allowed on every resource whose name starts with the act's.
func (r *Rights) AllowsAll(act policy.Act) bool {
	carvesOut := func(rule *policy.Rule) bool {
		return strings.HasPrefix(rule.Name, act.Name) && effectOf(rule).denied&(1<<act.Operation) != 0
	}
	return r.Super || r.ofPrefixes(act.Type, act.Name).allows(act.Operation) && !slices.ContainsFunc(r.rulesFor(act.Type), carvesOut)
}

// Explain is Allows with its reason. It looks at every rule of the principal.
func (r *Rights) Explain(act policy.Act) policy.Outcome {
	if r.Super {
		return policy.Outcome{Allowed: true, Reason: "the principal is in super.users"}
	}
	outcome := policy.Outcome{Reason: "no rule in " + r.Rules.Source + " allows it"}
	for _, rule := range r.rulesFor(act.Type) {
		switch on := effectOf(rule); {
		case !matches(rule, act.Name):
		case on.denied&(1<<act.Operation) != 0:
			return policy.Outcome{Reason: fmt.Sprintf("the rule at %s line %d denies it", r.Rules.Source, rule.Line), Rule: rule}
		case on.allows(act.Operation) && !outcome.Allowed:
			outcome = policy.Outcome{Allowed: true, Reason: fmt.Sprintf("the rule at %s line %d allows it", r.Rules.Source, rule.Line), Rule: rule}
		}
	}
	return outcome
}

// Upstream returns the principal's own login at the brokers, or nil.
func (r *Rights) Upstream() *client.Credentials {
	if r.own.Upstream != nil {
		return r.own.Upstream
	}
	return r.common.Upstream
}
