package metrics

import (
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"
)

// maxLinesPerSecond limits each of the two logs, since when one request is slow, thousands are.
const (
	maxSlowLinesPerSecond   = 100
	maxAccessLinesPerSecond = 10_000
)

var outcomeNames = [...]string{answered: "answered", unacknowledged: "no response", abandoned: "closed"}

// requestLog writes names, sizes, codes and times. It is never given a record or a token.
type requestLog struct {
	slow, access zerolog.Logger
	threshold    time.Duration
	oneIn        int
}

// LogRequests logs those that take threshold or longer, and one in so many of all. Zero turns either off.
func (m *Set) LogRequests(logger zerolog.Logger, threshold time.Duration, oneIn int) {
	if threshold <= 0 && oneIn <= 0 {
		m.log.Store(nil)
		return
	}
	m.log.Store(&requestLog{
		slow:      logger.Sample(&zerolog.BurstSampler{Burst: maxSlowLinesPerSecond, Period: time.Second}),
		access:    logger.Sample(&zerolog.BurstSampler{Burst: maxAccessLinesPerSecond, Period: time.Second}),
		threshold: threshold, oneIn: oneIn,
	})
}

func (l *requestLog) write(r *Request, spent *times, total, excused time.Duration, how outcome) {
	if l.threshold > 0 && total-excused >= l.threshold {
		describe(l.slow.Warn(), r, spent, total, how).Msg("slow request")
	}
	if l.oneIn > 0 && rand.IntN(l.oneIn) == 0 {
		describe(l.access.Info(), r, spent, total, how).Msg("request")
	}
}

func describe(line *zerolog.Event, r *Request, spent *times, total time.Duration, how outcome) *zerolog.Event {
	if !line.Enabled() {
		return line
	}
	c := r.connection
	who, relayed := c.identity(), spent[handlerPhase] == 0
	line.Str("listener", c.listener.name).Stringer("peer", c.peer.Remote()).Str("principal", who.Principal).Str("client_id", who.ClientID)
	if r.key >= 0 {
		line.Stringer("api", r.key).Int16("version", r.version).Int32("correlation_id", r.correlationID)
	} else {
		line.Str("api", "SaslToken")
	}
	if c.node >= 0 {
		line.Int32("broker", c.node)
	}
	if r.topics.any() {
		name, _ := topicName(string(r.topics.key(0)), &c.listener.set.topicNames)
		line.Str("topic", name).Int("topics", len(r.topics.shares))
	}
	if r.records > 0 {
		line.Int64("records", r.records)
	}
	line.Int("request_bytes", r.requestBytes).Int("response_bytes", r.responseBytes).Str("outcome", outcomeNames[how])
	if len(r.codes) > 0 {
		codes := zerolog.Arr()
		for _, code := range r.codes {
			codes.Str(code.String())
		}
		line.Array("errors", codes)
	}
	if r.throttle > 0 {
		line.Float64("throttle_ms", milliseconds(r.throttle))
	}
	for index, duration := range spent {
		if phase(index) >= uploadPhase == relayed {
			line.Float64(phaseNames[index]+"_ms", milliseconds(duration))
		}
	}
	return line.Float64("total_ms", milliseconds(total))
}

func milliseconds(duration time.Duration) float64 { return float64(duration.Microseconds()) / 1000 }
