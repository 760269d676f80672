package broker

// A fetch session (KIP-227) remembers what a consumer wants, so that a request names only what the consumer has
// changed, and a response only what the logs have.
//
// A partition of a session is either at rest or due. At rest, the consumer has all its records and knows its offsets,
// and no fetch looks at it. It becomes due when a request names it or its log wakes it, and stays so until a reply
// finds nothing more to send. So a fetch costs by the partitions that are due, however many the session holds.

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
	"github.com/headgate-kafka/headgate/wire"
)

// The epochs of a Fetch that names all its partitions. Any other continues a session.
const (
	openingEpoch     = 0
	sessionlessEpoch = -1
)

// Locks are taken in this order: a session's mu, then a log's or the cache's, then the session's news.
type fetchSession struct {
	// Set before the session is in the cache.
	id     int32
	owner  sessionOwner
	byID   bool // its topics are named by id
	opened time.Time

	charged int // guarded by the cache's lock

	mu         sync.Mutex // held by the worker that serves a fetch, and never while that is parked
	closed     bool
	committed  bool  // the isolation level of the last request
	epoch      int32 // of the next request
	lastUsed   time.Time
	expiry     *time.Timer
	topics     map[topicReference]*sessionTopic
	partitions map[sessionKey]*sessionPartition
	entries    int // what it holds, as entriesFor counts
	peak       int // of entries. The cache is charged this, since maps and lists do not shrink.
	due        []*sessionPartition
	turns      uint64 // given out so far

	news    sync.Mutex
	woken   []*sessionPartition // since the last look
	serving *fetch              // nil between fetches; written under both locks
}

// sessionOwner is who may use a session. The gate checks the rights on a topic only in the request that adds it.
type sessionOwner struct{ listener, principal string }

type sessionTopic struct {
	header     wire.TopicHeader // owns its name
	name       string           // of a topic that is named by id, once that has been found
	partitions int
}

type sessionKey struct {
	topic *sessionTopic
	index int32
}

type sessionPartition struct {
	session *fetchSession
	topic   *sessionTopic

	// Under the session's mu.
	wanted  wire.FetchPartition
	told    partitionOffsets // in the last response that had it
	watched *storage.Log     // nil until the session is first continued, which many never are
	turn    uint64           // the lowest is served first
	state   partitionState

	woken bool // under the session's news: it is in that list
}

type partitionState uint8

const (
	partitionAtRest partitionState = iota
	partitionDue
	partitionForgotten
)

// partitionOffsets are what a consumer must be told of, when one of them changes.
type partitionOffsets struct{ highWatermark, lastStable, logStart int64 }

var unknownOffsets = partitionOffsets{unknown, unknown, unknown}

func referenceTo(topic wire.TopicHeader) topicReference {
	return topicReference{name: string(topic.Name), id: topic.ID}
}

// hasOverlongName is true of no topic that can exist. A session keeps none, since a response may repeat a name for each partition.
func hasOverlongName(topic wire.TopicHeader) bool {
	return len(topic.Name) > topicnames.MaxBytes
}

// topic finds a topic of the session, or adds it. Add a partition to it next.
func (s *fetchSession) topic(named wire.TopicHeader) *sessionTopic {
	topic := s.topics[topicReference{name: string(named.Name), id: named.ID}] // spelled out, it does not allocate
	if topic == nil {
		topic = &sessionTopic{header: wire.TopicHeader{Name: slices.Clone(named.Name), ID: named.ID}}
		s.topics[referenceTo(named)] = topic
		s.entries += entriesFor(1, 0, len(named.Name))
	}
	return topic
}

// want adds a partition, or changes what is asked of it.
func (s *fetchSession) want(topic *sessionTopic, wanted wire.FetchPartition) *sessionPartition {
	key := sessionKey{topic, wanted.Index}
	partition := s.partitions[key]
	if partition == nil {
		partition = &sessionPartition{session: s, topic: topic, told: unknownOffsets}
		s.partitions[key] = partition
		topic.partitions++
		s.entries++
		s.peak = max(s.peak, s.entries)
		s.sendToBack(partition)
	}
	partition.wanted = wanted
	s.makeDue(partition)
	return partition
}

func (s *fetchSession) forget(named wire.TopicHeader, index int32) {
	topic := s.topics[topicReference{name: string(named.Name), id: named.ID}]
	key := sessionKey{topic, index}
	partition := s.partitions[key]
	if partition == nil {
		return
	}
	partition.watch(nil)
	partition.state = partitionForgotten
	delete(s.partitions, key)
	s.entries--
	if topic.partitions--; topic.partitions == 0 {
		delete(s.topics, referenceTo(named))
		s.entries -= entriesFor(1, 0, len(named.Name))
	}
}

func (s *fetchSession) sendToBack(partition *sessionPartition) {
	s.turns++
	partition.turn = s.turns
}

func (s *fetchSession) makeDue(partition *sessionPartition) {
	if partition.state == partitionAtRest {
		partition.state = partitionDue
		s.due = append(s.due, partition)
	}
}

// update applies a request that continues the session. It reports false if that would hold more than maxEntries.
func (s *fetchSession) update(request *wire.FetchRequest, maxEntries int) (fits bool) {
	for range request.Topics {
		named := request.NextTopic()
		if named.Partitions == 0 {
			continue
		}
		if hasOverlongName(named) {
			return false
		}
		topic := s.topic(named)
		for range named.Partitions {
			s.want(topic, request.NextPartition())
			if s.entries > maxEntries {
				return false
			}
		}
	}
	for named, index := range request.Forgotten() {
		s.forget(named, index)
	}
	return true
}

// collectDue returns the partitions that a fetch must look at, in the order in which they are served.
func (s *fetchSession) collectDue() []*sessionPartition {
	s.news.Lock()
	for _, partition := range s.woken {
		partition.woken = false
		s.makeDue(partition)
	}
	clear(s.woken)
	s.woken = s.woken[:0]
	s.news.Unlock()

	s.pruneDue()
	slices.SortFunc(s.due, func(a, b *sessionPartition) int { return cmp.Compare(a.turn, b.turn) })
	return s.due
}

// pruneDue must run between a partition's coming to rest and its being due again, or it would be listed twice.
func (s *fetchSession) pruneDue() {
	s.due = slices.DeleteFunc(s.due, func(partition *sessionPartition) bool { return partition.state != partitionDue })
}

// note takes what a reply found for a due partition, and reports whether the consumer must be told.
func (p *sessionPartition) note(answer *fetchAnswer) (news bool) {
	offsets := answer.offsets()
	news = offsets != p.told
	p.told = offsets
	switch {
	case answer.region.Length > 0:
		// Only records cost a partition its turn, or one whose watermark keeps moving would never be read.
		// It stays due: a consumer that does not move its offset gets them again.
		p.session.sendToBack(p)
		return true
	case answer.Error != wire.None || answer.diverged:
		return true
	case !answer.region.More:
		p.state = partitionAtRest
	}
	return news
}

// watch follows another log, or none.
func (p *sessionPartition) watch(log *storage.Log) {
	if p.watched == log {
		return
	}
	if p.watched != nil {
		p.watched.Unwatch(p)
	}
	if p.watched = log; log != nil {
		log.Watch(p)
	}
}

// Wake is called by the log when it gains records, when one of its offsets moves, and when it is deleted.
func (p *sessionPartition) Wake() {
	s := p.session
	s.news.Lock()
	defer s.news.Unlock()
	if p.woken {
		return // and no fetch has looked since
	}
	p.woken = true
	s.woken = append(s.woken, p)
	if s.serving != nil {
		s.serving.Wake()
	}
}

// serve makes f, which may be nil, the session's one fetch. One that was parked wakes, to find that it is not.
func (s *fetchSession) serve(f *fetch) {
	s.news.Lock()
	defer s.news.Unlock()
	if s.serving != nil {
		s.serving.Wake()
	}
	s.serving = f
}

// finish ends the fetch that is being served, after which nothing wakes it.
func (s *fetchSession) finish() {
	s.pruneDue()
	s.lastUsed = time.Now()
	s.news.Lock()
	defer s.news.Unlock()
	s.serving = nil
}

// close lets go of the logs. The cache calls it.
func (s *fetchSession) close() {
	s.closed = true
	s.expiry.Stop()
	for _, partition := range s.partitions {
		partition.watch(nil)
	}
	s.topics, s.partitions, s.due = nil, nil, nil
	s.serve(nil)
}
