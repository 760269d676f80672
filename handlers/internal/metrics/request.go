package metrics

import (
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// PrefixBytes is the length before each frame.
	PrefixBytes = 4
	// Patient is the [Request.Wait] of a request that may wait for as long as its group needs.
	Patient = 24 * time.Hour
	// firstFetchWithoutReplica has the wait as its first field.
	firstFetchWithoutReplica = 15
)

var (
	producedFields = schema.Requests(schema.Topic | schema.TopicID | schema.Records)
	outcomeFields  = schema.Responses(schema.ErrorCode | schema.Throttle | schema.Records)
	topicFields    = schema.Responses(schema.ErrorCode | schema.Throttle | schema.Records | schema.Topic | schema.TopicID)
)

// Request follows one request and its response as their bytes go by. It is for one goroutine at a time, and can be
// used again after it has ended. One that has not begun does nothing.
type Request struct {
	connection *Connection // nil unless it is under way
	listener   *Listener   // the connection's, which saves a look at that
	// contents is nil unless a message is being followed or somebody has a use for what was found. Thousands of
	// requests may wait for a broker, and they should not each fill the CPU's cache with one.
	*contents
	wait time.Duration

	requestBytes, responseBytes int
	correlationID, shard        int32
	key                         wire.APIKey
	version                     int16
}

// contents is what has been found in a request and its response.
type contents struct {
	follower  follower
	lastError wire.ErrorCode // of the field just before, since in Metadata a topic's name follows its error

	records  int64
	throttle time.Duration
	codes    []wire.ErrorCode // those in the response, each once
	topics   topicShares
}

var spareContents = sync.Pool{New: func() any { return new(contents) }}

func (r *Request) needContents() {
	if r.contents == nil {
		r.contents = spareContents.Get().(*contents)
	}
}

func (r *Request) dropContents() {
	if found := r.contents; found != nil {
		found.topics.clear()
		found.follower.active, found.lastError, found.records, found.throttle, found.codes = false, wire.None, 0, 0, found.codes[:0]
		spareContents.Put(found)
		r.contents = nil
	}
}

func (r *Request) following() bool { return r.contents != nil && r.follower.active }

// Phases is where a relayed request's time went.
type Phases struct {
	Upload, Headgate, Upstream, Download time.Duration
	// Excused is the part of Upstream in which it waited on purpose, or behind a request that did.
	Excused time.Duration
}

// Begin counts a request whose frame has a size, with what has arrived of its body and how much is missing.
// Shard is any number that callers on different loops rarely share.
func (r *Request) Begin(c *Connection, shard int, header wire.RequestHeader, size int, body []byte, missing int) {
	if c == nil {
		return
	}
	r.connection, r.listener, r.shard, r.key, r.version, r.correlationID = c, c.listener, int32(shard), header.Key, header.Version, header.CorrelationID
	r.requestBytes, r.responseBytes, r.wait = PrefixBytes+size, 0, waitOf(header, body)
	s := r.listener.set
	watched := s.watched.Load()
	if watched {
		t := c.lockTally()
		t.Requests++
		t.BytesIn += int64(r.requestBytes)
		t.served = t.served || header.Key >= 0 && header.Key != wire.APIVersions && header.Key != wire.SASLHandshake && header.Key != wire.SASLAuthenticate
		if header.Key == wire.Produce {
			t.Produces++
		}
		c.mu.Unlock()
	}
	if header.Key == wire.Produce && (watched || s.log.Load() != nil) {
		r.needContents()
		r.follower.begin(producedFields, header.Key, header.Version, len(body)+missing)
		r.SeeRequest(body)
	}
}

func waitOf(header wire.RequestHeader, body []byte) time.Duration {
	switch header.Key {
	case wire.Fetch:
		at := 4
		if header.Version >= firstFetchWithoutReplica {
			at = 0
		}
		if len(body) < at+4 {
			return Patient
		}
		return min(time.Duration(max(int32(binary.BigEndian.Uint32(body[at:])), 1))*time.Millisecond, Patient)
	case wire.ShareFetch, wire.JoinGroup, wire.SyncGroup:
		return Patient
	}
	return 0
}

// Wait is how long the request lets a broker hold it on purpose.
func (r *Request) Wait() time.Duration { return r.wait }

// Skip takes up to limit bytes of the request, or of the response once that has begun, as gone by unseen.
// It returns how many that is. The byte after them must be shown.
func (r *Request) Skip(limit int) int {
	if !r.following() {
		return limit
	}
	return r.follower.skip(limit)
}

// SeeRequest shows the next bytes of the request.
func (r *Request) SeeRequest(piece []byte) {
	if !r.following() {
		return
	}
	r.follower.see(piece)
	for field, found := r.follower.next(); found; field, found = r.follower.next() {
		switch field.Kind {
		case schema.Records:
			r.topics.current().bytes += int64(max(field.Number, 0))
		case batchCount:
			r.topics.current().records += int64(field.Number)
			r.records += int64(field.Number)
		default:
			r.topics.begin(field)
		}
	}
	if c := r.connection; !r.follower.active && r.listener.set.watched.Load() {
		c.lockTally().Records += r.records
		c.mu.Unlock()
		r.listener.set.topics.addProduced(int(r.shard), &r.topics)
	}
}

// BeginResponse says that a response of this size, without its length, will be shown from its first byte.
func (r *Request) BeginResponse(size int) {
	if r.connection == nil {
		return
	}
	query := outcomeFields
	if r.key == wire.Metadata || (r.key == wire.Produce || r.key == wire.Fetch || r.key == wire.ShareFetch) && r.listener.set.detailed() {
		query = topicFields
	}
	r.needContents()
	r.topics.clear()
	r.follower.begin(query, r.key, r.version, size)
}

// SeeResponse shows the next bytes of the response.
func (r *Request) SeeResponse(piece []byte) {
	if !r.following() {
		return
	}
	r.follower.see(piece)
	for field, found := r.follower.next(); found; field, found = r.follower.next() {
		before := r.lastError
		r.lastError = wire.None
		switch {
		case field.Kind == schema.ErrorCode && field.Number != 0:
			r.lastError = wire.ErrorCode(field.Number)
			r.noteError(r.lastError)
		case field.Kind == schema.ErrorCode && r.key == wire.Produce && r.topics.any():
			r.topics.current().stored = true
		case field.Kind == schema.ErrorCode:
		case field.Kind == schema.Throttle:
			r.throttle = time.Duration(max(field.Number, 0)) * time.Millisecond
		case field.Kind == schema.Records && r.topics.any():
			r.topics.current().bytes += int64(max(field.Number, 0))
		case field.Kind == schema.Records:
		case r.key == wire.Metadata:
			r.seeDescribedTopic(field, before)
		default:
			r.topics.begin(field)
		}
	}
	if !r.follower.active && !r.listener.set.detailed() {
		r.dropContents()
	}
}

// seeDescribedTopic learns the names of topic ids. Of all the topics in Metadata it keeps only those that failed.
func (r *Request) seeDescribedTopic(field schema.Field, code wire.ErrorCode) {
	switch {
	case field.Kind == schema.TopicID:
		if name := r.topics.described; len(name) > 0 {
			r.listener.set.topicNames.Learn([16]byte(field.Value), name)
		}
	case code == wire.None:
		r.topics.describe(field.Value)
	default:
		r.topics.describe(nil)
		r.topics.begin(field)
		r.topics.current().code = code
	}
}

func (r *Request) noteError(code wire.ErrorCode) {
	if r.key != wire.Metadata && r.topics.any() && r.topics.current().code == wire.None {
		r.topics.current().code = code
	}
	if slices.Contains(r.codes, code) || len(r.codes) == errorSlots {
		return
	}
	r.codes = append(r.codes, code)
	c := r.connection
	r.listener.countError(int(r.shard), r.key, code)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trouble.errorAt, c.trouble.errorKey, c.trouble.errorCode = Now(), r.key, code
}

// SeeSuccess is BeginResponse and SeeResponse for a whole response that is known to hold no error and no throttle time.
func (r *Request) SeeSuccess(frame []byte) {
	if r.contents != nil {
		r.BeginResponse(len(frame))
		r.SeeResponse(frame)
	}
}

// AddResponseBytes counts bytes that go to the client, the length included.
func (r *Request) AddResponseBytes(size int) { r.responseBytes += size }

// Respond is for a response that is at hand whole, without its length.
func (r *Request) Respond(frame []byte) {
	r.BeginResponse(len(frame))
	r.SeeResponse(frame)
	r.AddResponseBytes(PrefixBytes + len(frame))
}

// Answered records a relayed request whose response has begun to arrive, and is about to be passed on.
// Upstream is zero if no broker saw it.
func (r *Request) Answered(phases *Phases) {
	c := r.connection
	if c == nil || r.key < 0 {
		return
	}
	counters := r.listener.count(int(r.shard), Kind(r.key, r.version))
	counters.phases[uploadPhase].add(phases.Upload)
	if phases.Upstream == 0 {
		return
	}
	counters.phases[upstreamPhase].add(phases.Upstream)
	if r.wait == 0 {
		if c.broker == nil {
			c.broker = r.listener.set.broker(c.node)
		}
		c.broker.latency[uint(r.shard)%shardCount].add(phases.Upstream - phases.Excused)
	}
}

// Relayed ends a request that was [Request.Answered], once the response's last byte has left.
func (r *Request) Relayed(phases *Phases) {
	if r.connection == nil {
		return
	}
	if r.key >= 0 {
		counters := r.listener.counters(int(r.shard), r.key)
		counters.phases[headgatePhase].add(phases.Headgate)
		counters.phases[downloadPhase].add(phases.Download)
	}
	r.end(phases.times(), phases.Excused, answered)
}

// Unanswered ends a relayed request that expects no response, and counts it.
func (r *Request) Unanswered(phases *Phases) {
	if r.connection != nil {
		r.listener.count(int(r.shard), Kind(r.key, r.version))
		r.end(phases.times(), 0, unacknowledged)
	}
}

// Abandoned ends a relayed request whose connection closed before its response had left.
func (r *Request) Abandoned(phases *Phases) {
	if r.connection != nil {
		r.responseBytes = 0 // How much of it arrived is not known.
		r.end(phases.times(), phases.Excused, abandoned)
	}
}

// Handled ends a request that a dispatch table took. [Listener.Observe] counts it.
func (r *Request) Handled(timing reactor.Timing) {
	how := answered
	if r.responseBytes == 0 {
		how = unacknowledged
	}
	if r.connection != nil {
		r.end(times{queuePhase: timing.Queue, handlerPhase: timing.Handler, sendPhase: timing.Send}, min(r.wait, timing.Handler), how)
	}
}

// times has a request's time in each phase.
type times [phaseCount]time.Duration

func (p *Phases) times() times {
	return times{uploadPhase: p.Upload, headgatePhase: p.Headgate, upstreamPhase: p.Upstream, downloadPhase: p.Download}
}

type outcome uint8

const (
	answered outcome = iota
	unacknowledged
	abandoned
)

func (r *Request) end(spent times, excused time.Duration, how outcome) {
	if s := r.listener.set; s.detailed() {
		r.needContents()
		var total time.Duration
		for _, phase := range spent {
			total += phase
		}
		if s.watched.Load() {
			r.tally(total-excused, spent[upstreamPhase]-excused, how)
		}
		if log := s.log.Load(); log != nil {
			log.write(r, &spent, total, excused, how)
		}
	}
	r.dropContents()
	*r = Request{}
}

func (r *Request) tally(latency, atBroker time.Duration, how outcome) {
	if r.wait > 0 || how != answered {
		latency = untimed
	}
	c := r.connection
	t := c.lockTally()
	t.BytesOut += int64(r.responseBytes)
	addLatency(&t.Counts, latency)
	if latency != untimed && atBroker > 0 {
		addLatency(&t.atBroker, atBroker)
	}
	if r.throttle > 0 {
		t.Throttled++
		t.ThrottleSeconds += r.throttle.Seconds()
	}
	for _, code := range r.codes {
		addError(&t.Counts, r.key, code)
	}
	c.mu.Unlock()
	if r.responseBytes > 0 && r.topics.any() {
		r.listener.set.topics.addAnswered(int(r.shard), r.key, &r.topics, latency, r.throttle)
	}
}
