package dispatch

import "github.com/headgate-kafka/headgate/handlers/internal/authorizer"

// Rights returns what the client may do, or nil if the policy denies it nothing.
func (c *Call) Rights() *authorizer.Rights { return c.session.client.Rights() }
