package gate

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/decoding"
	"github.com/headgate-kafka/headgate/handlers/internal/refusal"
	"github.com/headgate-kafka/headgate/wire"
)

// restricts reports whether some or all of a request of this API may be denied.
func (c *Client) restricts(key wire.APIKey) bool {
	deny := &c.gate.Listener.Deny
	return deny.Denies(key) || key == wire.StreamsGroupHeartbeat && deny.Denies(wire.CreateTopics) || c.mayActOnOwnUser(key)
}

// restrict decides on a whole request of an API that is restricted.
func (c *Client) restrict(request Request) Verdict {
	key := request.Header.Key
	if c.gate.Listener.Deny.Denies(key) {
		return c.deny(request, key.String()+" is denied by Headgate's deny.apis setting")
	}
	message, err := c.decode(request)
	if err != nil {
		return closeFor(fmt.Errorf("cannot check a %v request: %w", key, err))
	}
	heartbeat, streams := message.(*kmsg.StreamsGroupHeartbeatRequest)
	switch {
	case !streams:
		return c.protectOwnUser(request, message)
	case heartbeat.Topology != nil && slices.ContainsFunc(heartbeat.Topology.Subtopologies, hasInternalTopics):
		// The topics may exist now, but any later heartbeat of the group would create them again.
		return c.deny(request, "this topology makes Kafka create internal topics, and CreateTopics is denied by Headgate's deny.apis setting")
	}
	return Verdict{Action: Forward}
}

func hasInternalTopics(part kmsg.StreamsGroupHeartbeatRequestTopologySubtopology) bool {
	return len(part.StateChangelogTopics)+len(part.RepartitionSourceTopics)+len(part.RepartitionSinkTopics) > 0
}

// deny answers as Kafka answers a client without the right: with an authorization error
// for each thing that the request names. It closes the connection if there is no such
// response, as for a Produce with acks=0 or a request that is too large to decode.
func (c *Client) deny(request Request, why string) Verdict {
	c.recordDenial(request.Header.Key, why)
	if request.Header.Key != wire.Produce { // which is read in place
		if err := decoding.CheckRefused(c.gate.Listener, request.Header, request.Body); err != nil {
			return closeFor(fmt.Errorf("%s, and is too large to answer: %w", why, err))
		}
	}
	reply, err := refusal.Append(nil, request.Header, request.Body, refusal.Reason{Message: why})
	if err != nil {
		return closeFor(fmt.Errorf("%s: %w", why, err))
	}
	return answer(reply)
}

func (c *Client) recordDenial(key wire.APIKey, why string) {
	c.gate.countDenial()
	c.warn().Stringer("api", key).Str("reason", why).Msg("denied a request")
}
