package control

import (
	"net/netip"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// maxStrangerLinesPerSecond limits the log lines that clients without the right
// to the settings can cause. The rest are dropped.
const maxStrangerLinesPerSecond = 5

// admit decides whether the caller may see or change a resource. The empty name,
// which in Kafka is the default for all brokers, is this server too.
func (p *Plane) admit(call *dispatch.Call, kind kmsg.ConfigResourceType, name string) *wire.Error {
	nodeID := strconv.Itoa(int(p.config.NodeID))
	principal, peer := call.Principal(), call.Peer().Remote()
	switch {
	case !onLoopback(peer, call.Peer().Local()) && (p.config.SuperUsers == nil || !slices.Contains(p.config.SuperUsers(), principal)):
		p.strangerLogger.Warn().Str("principal", principal).Stringer("peer", peer).Stringer("api", call.Header.Key).
			Msg("refused a control-plane client that is neither on loopback nor in super.users")
		return &wire.Error{Code: wire.ClusterAuthorizationFailed, Message: principal + " is neither on loopback nor in super.users"}
	case kind != kmsg.ConfigResourceTypeBroker:
		return &wire.Error{Code: wire.InvalidRequest, Message: "the control plane has only Headgate's own settings: use --entity-type brokers"}
	case name != "" && name != nodeID:
		return &wire.Error{Code: wire.InvalidRequest, Message: "this is broker " + nodeID + ": use --entity-name " + nodeID}
	}
	return nil
}

// onLoopback looks at our end too. Behind a PROXY header, a remote address of
// 127.0.0.1 may be the loopback of the balancer's host.
func onLoopback(remote, local netip.AddrPort) bool {
	return remote.Addr().IsLoopback() && local.Addr().IsLoopback()
}
