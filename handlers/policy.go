package handlers

import (
	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/handlers/policy"
)

// Policy says who may do what, and how fast. The listeners that share one also share its quotas.
// It is safe for concurrent use.
type Policy authorizer.Live

// NewPolicy keeps the document, which must not change afterwards. In a dry run, what would be denied or throttled is only logged.
func NewPolicy(document policy.Document, dryRun bool) *Policy {
	return (*Policy)(authorizer.NewLive(document, dryRun))
}

// Replace applies another document, from each open connection's next request on.
func (p *Policy) Replace(document policy.Document) { (*authorizer.Live)(p).Replace(document) }

// Explain says whether a principal may do something, and by which rule.
func (p *Policy) Explain(principal string, act policy.Act) policy.Outcome {
	rights := (*authorizer.Live)(p).Rules().Of(principal)
	return rights.Explain(act)
}
