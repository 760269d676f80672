package fanin

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// mergedRequest is one Produce request to a broker, made of those of one or more clients.
type mergedRequest struct {
	pool     *pool
	kind     kind
	rank     int
	requests []*produce
	entries  []*entry // one for each partition; those beyond the length are spare
	bytes    int
	timeout  int32 // the longest of its requests'

	link   *link
	sentAt time.Duration
	call   client.Call // bound to it once, so that sending allocates nothing
}

// scratch is the memory that a loop's pools use in turn.
type scratch struct {
	request  kmsg.ProduceRequest
	batches  []kmsg.ProduceRequestTopicPartition
	fused    []byte
	response []byte
	key      []byte
}

var spareMerged sync.Pool

func newMergedRequest(p *pool, k kind, rank int) *mergedRequest {
	m, reused := spareMerged.Get().(*mergedRequest)
	if !reused {
		m = new(mergedRequest)
		m.call = client.Call{Key: wire.Produce, Encode: m.encode, Done: m.done}
	}
	m.pool, m.kind, m.rank = p, k, rank
	return m
}

func (m *mergedRequest) recycle() {
	for _, e := range m.entries {
		*e = entry{}
	}
	clear(m.requests)
	*m = mergedRequest{requests: m.requests[:0], entries: m.entries[:0], call: m.call}
	spareMerged.Put(m)
}

func (m *mergedRequest) hasRoom(r *produce) bool {
	return len(m.requests) < maxMergedRequests && m.bytes+r.bytes <= maxMergedBytes
}

// add takes a request that fits. A part without a place gets an entry of its own.
func (m *mergedRequest) add(r *produce) {
	m.requests, m.bytes, m.timeout = append(m.requests, r), m.bytes+r.bytes, max(m.timeout, r.timeout)
	r.merged = m
	for i := range r.parts {
		part := &r.parts[i]
		at := part.place
		part.next = nil
		switch {
		case part.result != nil:
		case at == nil:
			m.addEntry(part)
		case at.nextRank > m.rank:
			part.openEntry().add(part)
		default:
			e := m.addEntry(part)
			at.nextRank = m.rank + 1
			if part.fusing != whole {
				at.open[part.batch.Codec()] = e
			}
		}
	}
}

func (m *mergedRequest) addEntry(first *part) *entry {
	index := len(m.entries)
	m.entries = slices.Grow(m.entries, 1)[:index+1]
	if m.entries[index] == nil {
		m.entries[index] = new(entry)
	}
	*m.entries[index] = entry{first: first, last: first, rank: m.rank}
	return m.entries[index]
}

// abandon leaves the requests waiting.
func (m *mergedRequest) abandon() {
	for _, r := range m.requests {
		r.merged = nil
	}
	m.recycle()
}

// board counts the requests as in flight on a link. [mergedRequest.send] follows once the pool's lists agree.
func (m *mergedRequest) board(l *link) {
	m.link, m.sentAt = l, clock()
	l.sole = m.requests[0].sender
	for _, r := range m.requests {
		s := r.sender
		s.waiting, s.inFlight, s.link = s.waiting-1, s.inFlight+1, l
		if s != l.sole {
			l.sole = nil
		}
	}
	if slices.ContainsFunc(m.entries, (*entry).isFused) {
		l.sole = nil
	}
	l.merged = append(l.merged, m)
}

func (m *mergedRequest) send() {
	m.call.Versions = wire.VersionRange{Min: m.kind.version, Max: m.kind.version}
	m.call.Wait = time.Duration(m.timeout)*time.Millisecond + responseTimeout
	m.link.conn.Send(m.call)
}

func comparePartitions(e *entry, other partition) int {
	return cmp.Or(strings.Compare(e.first.topic, other.topic), cmp.Compare(e.first.index, other.index))
}

func (m *mergedRequest) encode(body []byte, version int16) []byte {
	slices.SortFunc(m.entries, func(a, b *entry) int { return comparePartitions(a, b.first.partition) })
	scratch := &m.pool.siblings.scratch
	fusedBytes, records := 0, 0
	for _, e := range m.entries {
		if e.isFused() {
			fusedBytes += e.fusedBytes()
		}
		for p := e.first; p != nil; p = p.next {
			records += int(p.batch.Count())
		}
	}
	scratch.fused, scratch.batches = slices.Grow(scratch.fused[:0], fusedBytes), slices.Grow(scratch.batches[:0], len(m.entries))
	fused, batches := scratch.fused, scratch.batches[:len(m.entries)]

	topics, topicStart := scratch.request.Topics[:0], 0
	for i, e := range m.entries {
		batch := e.first.batch
		if e.isFused() {
			size := e.fusedBytes()
			batch, fused = e.fuse(fused[:0:size]), fused[size:size]
		}
		batches[i] = kmsg.ProduceRequestTopicPartition{Partition: e.first.index, Records: batch}
		if i == len(m.entries)-1 || m.entries[i+1].first.topic != e.first.topic {
			topics, topicStart = append(topics, kmsg.ProduceRequestTopic{Topic: e.first.topic, Partitions: batches[topicStart : i+1]}), i+1
			copy(topics[len(topics)-1].TopicID[:], e.first.topic) // The version decides which of the two is sent.
		}
	}
	scratch.request = kmsg.ProduceRequest{Version: version, Acks: m.kind.acks, TimeoutMillis: m.timeout, Topics: topics}
	body = scratch.request.AppendTo(body)
	clear(batches)
	if cap(scratch.fused) > 2*maxMergedBytes {
		scratch.fused = nil
	}

	counters := &m.pool.fanIn.Counters
	counters.Merged.Add(1)
	counters.Requests.Add(uint64(len(m.requests)))
	counters.Batches.Add(uint64(len(m.entries)))
	counters.Records.Add(uint64(records))
	return body
}
