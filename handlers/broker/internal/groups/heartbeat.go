package groups

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
)

// Heartbeat renews a member's session, and tells it when to rejoin. That is only while joins are being collected: a
// member that is waiting for the leader's assignment has rejoined already.
func (c *Coordinator) Heartbeat(request *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	c.mu.Lock()
	defer c.unlock()
	if g := c.consumerGroups[request.Group]; g != nil {
		return &kmsg.HeartbeatResponse{ErrorCode: int16(c.heartbeatInConsumerGroup(g, request))}
	}
	g, m, code := c.memberOfGeneration(request.Group, request.MemberID, request.InstanceID, request.Generation)
	if code == wire.None {
		c.renewSession(g, m)
		if g.state == preparing {
			code = wire.RebalanceInProgress
		}
	}
	return &kmsg.HeartbeatResponse{ErrorCode: int16(code)}
}
