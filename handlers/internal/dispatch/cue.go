package dispatch

import (
	"iter"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

// cuePatience is for a Java consumer to notice that its coordinator has gone, and to sit out its longest backoff of a second.
const cuePatience = 2 * time.Second

var _ reactor.CuedSession = (*session)(nil)

// SpareMembers keeps the Java consumers among these members, each a group and a client id, from rebalancing when their
// listener is quiesced. Other clients have no coordinator to lose, so they would send no cue and only wait.
func (t *Table) SpareMembers(members iter.Seq2[string, string]) {
	spared := map[string]idOrigin{}
	for group, id := range members {
		id = id[:min(len(id), metrics.MaxClientIDBytes)] // as the gate remembers it
		spared[id] = chosenID
		if strings.HasPrefix(id, "consumer-"+group+"-") {
			spared[id] = generatedID
		}
	}
	t.spared.Store(&spared)
}

// idOrigin is where a member's client id has come from.
type idOrigin uint8

const (
	chosenID    idOrigin = iota + 1 // its user, who may have given it to a producer too
	generatedID                     // Java's consumer, which was given none
)

// CuePatience implements reactor.CuedSession. A connection that may be a producer's never waits, since
// its records with acks=0 would vanish meanwhile.
func (s *session) CuePatience() time.Duration {
	spared := s.table.spared.Load()
	if spared == nil || !s.client.MayBeJavaConsumer() {
		return 0
	}
	if origin := (*spared)[s.client.ID()]; origin == generatedID || origin == chosenID && s.client.Consumes() {
		return cuePatience
	}
	return 0
}

// IsCue implements reactor.CuedSession, for the reason that [gate.Client.MayBeJavaConsumer] gives.
func (*session) IsCue(frame []byte) bool {
	header, _, err := wire.ReadRequestHeader(frame)
	return err != nil || header.Key == wire.Metadata
}
