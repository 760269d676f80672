package gate

import (
	"encoding/binary"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

// maxWait is how long a back end is told to wait at a time, so that a reload can end a long throttle.
const maxWait = time.Second

const (
	// versionGreetings covers an ApiVersions, and its repetition at an older version.
	versionGreetings = 2
	// loginGreetings adds a handshake and the tokens of any mechanism. A login may pass through
	// a listener that demands none, and must not be charged to the anonymous principal.
	loginGreetings = 8
)

var stampedFields = schema.Responses(schema.Throttle | schema.Session)

// hasGreeted reports whether ApiVersions and SASL count against quotas. Until then it is not known whose they are.
func (c *Client) hasGreeted() bool {
	free := uint8(versionGreetings)
	if c.gate.PassesLogins {
		free = loginGreetings
	}
	return c.standing != nil || c.LoggedIn() || c.greetings >= free && c.gate.Listener.SASL == nil
}

// mute returns how long the client must wait before a request. As in Kafka, a request is served first and paid
// for after. Only the first of its kind on a connection waits for what others have used.
func (c *Client) mute(key wire.APIKey) time.Duration {
	s := c.standing
	if s.buckets == (authorizer.Buckets{}) || c.gate.policy.DryRun() {
		return 0
	}
	now := c.gate.clock()
	for rate, applies := range [...]bool{authorizer.ProducedBytes: key == wire.Produce, authorizer.FetchedBytes: IsFetch(key), authorizer.Requests: true} {
		if bucket := s.buckets[rate]; applies && bucket != nil && !s.used[rate] {
			s.used[rate] = true
			s.muteFor(bucket.Debt(now), now)
		}
	}
	return min(time.Duration(s.mutedUntil.Load())-now, maxWait)
}

// IsFetch reports whether an API's responses count as fetched bytes.
func IsFetch(key wire.APIKey) bool { return key == wire.Fetch || key == wire.ShareFetch }

func (s *standing) muteFor(wait, now time.Duration) {
	for until := int64(now + wait); wait > 0; {
		before := s.mutedUntil.Load()
		if before >= until || s.mutedUntil.CompareAndSwap(before, until) {
			return
		}
	}
}

// Receipt is what the gate has to do with the start of one response. Its zero value is nothing.
type Receipt struct {
	throttle time.Duration
	fetch    *fetchReceipt // nil for other APIs
}

type fetchReceipt struct {
	gate      *Gate
	standing  *standing // only to mute it
	principal string
	bucket    *authorizer.Bucket // may be nil
	session   *atomic.Int32
}

// Take counts a request against the client's quotas. Call it once for each that is forwarded or answered.
func (c *Client) Take(key wire.APIKey, size int) Receipt {
	s := c.standing
	if s == nil {
		c.greetings = min(c.greetings+1, loginGreetings)
	}
	if s == nil || key == BareToken {
		return Receipt{}
	}
	var receipt Receipt
	s.asked, s.sought = nil, [16]byte{}
	if IsFetch(key) {
		receipt.fetch = &fetchReceipt{c.gate, s, s.rights.Principal, s.buckets[authorizer.FetchedBytes], s.session}
	}
	requests, bytes := s.buckets[authorizer.Requests], s.buckets[authorizer.ProducedBytes]
	if key != wire.Produce {
		bytes = nil
	}
	if requests == nil && bytes == nil {
		return receipt
	}
	now := c.gate.clock()
	if requests != nil {
		receipt.throttle = requests.Charge(1, now)
	}
	if bytes != nil {
		receipt.throttle = max(receipt.throttle, bytes.Charge(size, now))
	}
	receipt.throttle = c.gate.throttle(s, s.rights.Principal, receipt.throttle, now)
	return receipt
}

// throttle mutes a client, and returns for how long.
func (g *Gate) throttle(s *standing, principal string, wait, now time.Duration) time.Duration {
	if wait == 0 {
		return 0
	}
	if g.policy.DryRun() {
		g.sampledLogger.Warn().Str("listener", g.Listener.Name).Str("principal", principal).Dur("throttle", wait).Msg("would throttle a client")
		return 0
	}
	s.muteFor(wait, now)
	g.metrics.CountThrottle(wait)
	return wait
}

// Throttle is how long the client should not be read.
func (r *Receipt) Throttle() time.Duration { return r.throttle }

// Metered reports whether the response counts against a quota, which the next fetch must then wait for.
func (r *Receipt) Metered() bool {
	return r.fetch != nil && r.fetch.bucket != nil && !r.fetch.gate.policy.DryRun()
}

// Wanted reports whether the response must be given to Stamp.
func (r *Receipt) Wanted() bool { return r.throttle > 0 || r.fetch != nil }

// Stamp takes the start of a response of the given size, and writes the throttle time into it, unless the back end's
// own is longer. If it returns false, it has done nothing, and needs more bytes. Any goroutine may call it.
func (r *Receipt) Stamp(key wire.APIKey, version int16, start []byte, size int) (done bool) {
	var throttle, session schema.Field
	for walker := stampedFields.Walk(key, version, size); ; {
		field, err := walker.Next(start, 0)
		if errors.Is(err, wire.ErrTruncated) {
			return false
		}
		if err != nil || field.Kind == schema.End {
			break
		}
		if field.Kind == schema.Throttle {
			throttle = field
		} else {
			session = field
		}
	}
	if f := r.fetch; f != nil && session.Number != 0 {
		f.session.Store(int32(session.Number))
	}
	if f := r.fetch; f != nil && f.bucket != nil {
		now := f.gate.clock()
		r.throttle = max(r.throttle, f.gate.throttle(f.standing, f.principal, f.bucket.Charge(size, now), now))
	}
	if millis := min((r.throttle + time.Millisecond - 1).Milliseconds(), math.MaxInt32); throttle.Kind == schema.Throttle && millis > int64(throttle.Number) {
		binary.BigEndian.PutUint32(start[throttle.Start:], uint32(millis))
	}
	return true
}
