// Package gate knows who each client is, and judges every request before a back end
// sees it. The embedded log, the proxy and the control plane all go through it.
//
// It touches no socket and reads no clock of its own: a back end shows it a frame, gets a
// [Verdict], and carries that out. The rules apply in this order:
//
//	size, API and version   by the frame's first bytes, before the rest is buffered
//	login                   only ApiVersions and SASL until the client is known
//	policy                  the principal's quotas, and its rights to what the request names
//	deny list               the APIs that it names, and other ways to do the same
//	Headgate's identity     nothing may act on the user that Kafka takes a client for
//
// [Client.Judge] is cheap enough for an event loop. What needs decoding or password
// hashing it leaves to [Client.Examine], which belongs on a worker.
package gate

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/handlers/internal/metrics"
	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
	"github.com/headgate-kafka/headgate/wire"
)

// maxLinesPerSecond limits the log lines that the clients of one listener can cause here.
const maxLinesPerSecond = 10

// Backend says what can be served behind the gate.
type Backend interface {
	// Serves returns why a request of this API, version and size cannot be served, or nil.
	// It is not asked about the version of ApiVersions, which has an answer for any.
	Serves(key wire.APIKey, version int16, size int) error
	// NewestAPIVersions returns the newest version of ApiVersions that is served.
	NewestAPIVersions() int16
}

// Config describes one listener's gate.
type Config struct {
	Listener *handlers.Listener
	Backend  Backend
	Now      func() time.Time

	// PassesLogins leaves SASL to the back end, whose answers the gate follows.
	// Otherwise the gate checks logins itself, against the listener's users.
	PassesLogins bool
	// OwnUsers returns the names under which Kafka may know Headgate. It is nil unless
	// clients without a passed-through login act as Headgate there.
	OwnUsers func() []string
	// TopicName finds a topic by its id, on any goroutine. If it is nil, the gate asks the back end with Metadata.
	TopicName func(id [16]byte) (name string, known bool)
	// MatchesPatterns says that the back end holds a regular expression to the topics that [Client.Rights] may describe.
	MatchesPatterns bool
	// Denied, if set, is called for each denial, on any goroutine.
	Denied func()
}

// Gate is the rules of one listener. It is safe for concurrent use.
type Gate struct {
	Config
	metrics       *metrics.Listener
	sampledLogger zerolog.Logger
	policy        *authorizer.Live // nil if there is none
	topics        topicnames.Names // from the answers to its own questions, which no client can shape
}

// New returns a listener's gate.
func New(config Config) *Gate {
	g := &Gate{
		Config: config, metrics: (*metrics.Listener)(config.Listener.Metrics), policy: (*authorizer.Live)(config.Listener.Policy),
		sampledLogger: config.Listener.Logger.Sample(&zerolog.BurstSampler{Burst: maxLinesPerSecond, Period: time.Second}),
	}
	if g.TopicName == nil {
		g.TopicName = g.topics.Find
	}
	return g
}

// epoch is the same for all listeners, which share their quotas.
var epoch = time.Now()

func (g *Gate) clock() time.Duration { return g.Now().Sub(epoch) }

// warn starts a log line about a client, unless the listener has had its share of those.
func (g *Gate) warn(peer Peer, principal, clientID string) *zerolog.Event {
	return g.sampledLogger.Warn().Str("listener", g.Listener.Name).Stringer("peer", peer.Remote()).Str("principal", principal).Str("client_id", clientID)
}

func (g *Gate) countDenial() {
	g.metrics.CountDenial()
	if g.Denied != nil {
		g.Denied()
	}
}
