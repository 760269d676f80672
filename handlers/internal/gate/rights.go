package gate

import "github.com/headgate-kafka/headgate/handlers/internal/authorizer"

// Rights returns a copy of what the client may do, for a back end that chooses resources on its behalf. It is nil if the
// policy denies it nothing. Call it only while one of the client's requests is being handled.
func (c *Client) Rights() *authorizer.Rights {
	if c.standing == nil || c.standing.rights.Super || c.gate.policy.DryRun() {
		return nil
	}
	return new(c.standing.rights)
}
