package dispatch

import (
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// cuePatience is for a Java consumer to notice that its coordinator has gone, and to sit out its longest backoff of a second.
const cuePatience = 2 * time.Second

var _ reactor.CuedSession = (*session)(nil)

// SpareMembers keeps the Java consumers with these client ids from rebalancing when their listener is quiesced.
// Other clients have no coordinator to lose, so they would send no cue and only wait.
func (t *Table) SpareMembers(clientIDs []string) {
	spared := make(map[string]bool, len(clientIDs))
	for _, id := range clientIDs {
		spared[id[:min(len(id), metrics.MaxClientIDBytes)]] = true // as the gate remembers it
	}
	t.spared.Store(&spared)
}

// CuePatience implements reactor.CuedSession.
func (s *session) CuePatience() time.Duration {
	if spared := s.table.spared.Load(); spared != nil && s.client.MayBeJavaConsumer() && (*spared)[s.client.ID()] {
		return cuePatience
	}
	return 0
}

// IsCue implements reactor.CuedSession, for the reason that [gate.Client.MayBeJavaConsumer] gives.
func (*session) IsCue(frame []byte) bool {
	header, _, err := wire.ReadRequestHeader(frame)
	return err != nil || header.Key == wire.Metadata
}
