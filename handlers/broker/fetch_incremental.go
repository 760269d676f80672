package broker

// What a Fetch does with its session: open it, continue it, close it.

import (
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
)

func ownerOf(call *dispatch.Call) sessionOwner {
	return sessionOwner{listener: call.Listener().Name, principal: call.Principal()}
}

// closeSession is for a full fetch that names a session.
func (b *Broker) closeSession(id int32, owner sessionOwner) {
	if s := b.fetchSessions.find(id, owner); s != nil {
		defer s.mu.Unlock()
		b.fetchSessions.close(s)
	}
}

// openSession remembers a full fetch that has gathered its answers. It returns the session's id, or 0 if there is no room.
func (f *fetch) openSession() int32 {
	if slices.ContainsFunc(f.topics, hasOverlongName) {
		return 0
	}
	cache := f.broker.fetchSessions
	s := cache.open(*f.opener, f.version >= firstTopicIDVersion, f.entries())
	if s == nil {
		return 0
	}
	defer s.mu.Unlock()
	s.committed = f.committed
	at := 0
	for _, named := range f.topics {
		if named.Partitions == 0 {
			continue
		}
		topic := s.topic(named)
		topic.name, _ = f.broker.topicName(named.ID)
		for range named.Partitions {
			s.want(topic, f.partitions[at].wanted).told = f.answers[at].offsets()
			at++
		}
	}
	cache.recharge(s) // It has not grown.
	return s.id
}

// continueSession applies an incremental request. Afterwards f serves the session, unless the request has emptied it.
func (f *fetch) continueSession(request *wire.FetchRequest, owner sessionOwner, maxEntries int) wire.ErrorCode {
	cache := f.broker.fetchSessions
	s := cache.find(request.SessionID, owner)
	if s == nil {
		return wire.FetchSessionIDNotFound
	}
	defer s.mu.Unlock()
	switch {
	case request.SessionEpoch != s.epoch:
		return wire.InvalidFetchSessionEpoch
	case s.byID != (f.version >= firstTopicIDVersion):
		return wire.FetchSessionTopicIDError
	}
	if s.committed != f.committed { // What was at rest at the last stable offset may have more now.
		s.committed = f.committed
		for _, partition := range s.partitions {
			s.makeDue(partition)
		}
	}
	before := s.peak
	switch fits := s.update(request, maxEntries); {
	case !fits || s.peak > before && !cache.recharge(s):
		cache.close(s) // The full fetch that follows competes for room like any other.
		return wire.FetchSessionIDNotFound
	case s.entries == 0:
		cache.close(s)
	default:
		s.epoch, f.session = nextEpoch(s.epoch), s
		s.serve(f)
	}
	return wire.None
}

// lookInSession is look for a fetch that continues a session, which does the watching.
func (f *fetch) lookInSession(request *reactor.Request, reason reactor.WakeReason) (parked bool) {
	s := f.session
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		f.refuse(request, wire.FetchSessionIDNotFound)
		return false
	case s.serving != f: // The consumer gave up on it, and went on over another connection.
		f.refuse(request, wire.InvalidFetchSessionEpoch)
		return false
	}
	f.appended.Store(false)
	f.copyDue(s.collectDue())
	if remaining := time.Until(f.deadline); reason == reactor.Woken && remaining > 0 && !f.hasEnough() {
		f.park(request, remaining)
		return true
	}
	f.reply(request)
	s.finish()
	return false
}

// find keeps to Kafka's codes: once a session has known an id, the topic of that name is unknown, or is another.
func (t *sessionTopic) find(b *Broker, version int16) (*storage.Topic, error) {
	topic, err := b.topicOf(t.header, version)
	switch {
	case version < firstTopicIDVersion:
	case err == nil:
		t.name = topic.Name
	case b.store.Topic(t.name) != nil:
		err = wire.InconsistentTopicID
	case t.name != "":
		err = errUnknownTopic
	}
	return topic, err
}

// copyDue makes f ask for these partitions. Each is looked up anew, since its topic may have come or gone.
func (f *fetch) copyDue(due []*sessionPartition) {
	f.topics, f.partitions = f.topics[:0], f.partitions[:0]
	var (
		current  *sessionTopic
		topic    *storage.Topic
		topicErr error
	)
	for _, remembered := range due {
		if remembered.topic != current {
			current = remembered.topic
			topic, topicErr = current.find(f.broker, f.version)
			f.topics = append(f.topics, current.header)
		}
		partition := findPartition(topic, topicErr, remembered.wanted)
		partition.remembered = remembered
		remembered.watch(partition.log)
		f.topics[len(f.topics)-1].Partitions++
		f.partitions = append(f.partitions, partition)
	}
}
