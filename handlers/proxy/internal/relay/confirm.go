package relay

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/proxy/internal/cluster"
	"github.com/headgate-kafka/headgate/wire"
)

// Under TLS, Kafka may drop the requests that it has buffered when a connection ends. Nothing would tell of those with
// acks=0, so a last request follows them, and the close waits for its response.

var confirmationRequest = framed(wire.AppendRequest(nil, math.MaxInt32-2, cluster.ClientID, &kmsg.ApiVersionsRequest{}))

// beginConfirming reports whether the broker's connection must stay open for a confirmation.
func (u *dedicated) beginConfirming() bool {
	d := u.downstream
	betweenRequests := u.state == checked && d.exchanges.length == 0 && d.input != uploading
	if !betweenRequests || d.life != closed || d.history&sentUnacknowledged == 0 || !d.config.Cluster.SpeaksTLS() || !u.conn.AcceptsOutput() {
		return false
	}
	u.state = confirming
	d.config.Counters.Confirming.Add(1)
	u.conn.WriteOwned(confirmationRequest)
	u.conn.SetTimer(abandonTimeout)
	return true
}

// endConfirming follows the response, the broker's own close, or the timeout.
func (u *dedicated) endConfirming() {
	u.state = confirmed
	u.downstream.config.Counters.Confirming.Add(-1)
	u.conn.Close(nil)
}
