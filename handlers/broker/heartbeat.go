package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
)

// heartbeat serves Heartbeat 0-4.
func (b *Broker) heartbeat(_ *dispatch.Call, request *kmsg.HeartbeatRequest) kmsg.Response {
	return b.groups.Heartbeat(request)
}
