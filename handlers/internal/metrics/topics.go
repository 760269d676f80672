package metrics

import (
	"sync"
	"time"

	"github.com/headgate-kafka/headgate/handlers/activity"
	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
	"github.com/headgate-kafka/headgate/wire"
)

const (
	// maxTopicsPerMessage are kept apart in a request or a response, and maxTopicsPerShard in an interval.
	maxTopicsPerMessage = 1024
	maxTopicsPerShard   = 4096
	// keptShares is how many a Request keeps room for when it is used again.
	keptShares = 8

	// untimed is the latency of a request that waits on purpose, or has no response.
	untimed = time.Duration(-1)
)

// A topic's key is one of these and then its name or its id. The empty key is for all that are not kept apart.
const (
	byName = 'n'
	byID   = 'i'
)

// topicShare is one topic's part of a message.
type topicShare struct {
	keyEnd         int // in topicShares.keys
	bytes, records int64
	code           wire.ErrorCode // the first
	stored         bool           // a Produce has succeeded for one of its partitions
}

// topicShares has the topics of one message, in order.
type topicShares struct {
	shares    []topicShare
	keys      []byte
	described []byte // the name that a Metadata response has just given, for the id that follows
}

func (t *topicShares) any() bool            { return len(t.shares) > 0 }
func (t *topicShares) current() *topicShare { return &t.shares[len(t.shares)-1] }

func (t *topicShares) begin(field schema.Field) {
	switch {
	case len(t.shares) > maxTopicsPerMessage:
		return
	case len(t.shares) == maxTopicsPerMessage:
	case field.Kind == schema.TopicID:
		t.keys = append(append(t.keys, byID), field.Value...)
	default:
		t.keys = append(append(t.keys, byName), field.Value[:min(len(field.Value), topicnames.MaxBytes)]...)
	}
	t.shares = append(t.shares, topicShare{keyEnd: len(t.keys)})
}

func (t *topicShares) describe(name []byte) {
	t.described = append(t.described[:0], name[:min(len(name), topicnames.MaxBytes)]...)
}

func (t *topicShares) key(index int) []byte {
	start := 0
	if index > 0 {
		start = t.shares[index-1].keyEnd
	}
	return t.keys[start:t.shares[index].keyEnd]
}

func (t *topicShares) clear() {
	if cap(t.shares) > keptShares {
		*t = topicShares{}
	}
	t.shares, t.keys, t.described = t.shares[:0], t.keys[:0], t.described[:0]
}

// topicName returns the empty string for the rest.
func topicName(key string, names *topicnames.Names) (name string, named bool) {
	if key == "" {
		return "", false
	}
	if key[0] == byName {
		return mend(key[1:]), true
	}
	id := [16]byte([]byte(key[1:]))
	if name, known := names.Find(id); known {
		return mend(name), true
	}
	return topicnames.FormatID(id), false
}

// topicTable has the counts of each topic in the present interval.
type topicTable [shardCount]topicShard

type topicShard struct {
	mu    sync.Mutex
	byKey map[string]*activity.Counts
	_     [48]byte // keeps two loops' locks off one cache line
}

// row needs mu.
func (s *topicShard) row(key []byte) *activity.Counts {
	if row := s.byKey[string(key)]; row != nil {
		return row
	}
	if len(s.byKey) >= maxTopicsPerShard && len(key) > 0 {
		return s.row(nil)
	}
	if s.byKey == nil {
		s.byKey = map[string]*activity.Counts{}
	}
	row := new(activity.Counts)
	s.byKey[string(key)] = row
	return row
}

func (t *topicTable) addProduced(shard int, topics *topicShares) {
	s := &t[uint(shard)%shardCount]
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, share := range topics.shares {
		row := s.row(topics.key(i))
		row.Requests++
		row.Produces++
		row.BytesIn += share.bytes
		row.Records += share.records
	}
}

func (t *topicTable) addAnswered(shard int, key wire.APIKey, topics *topicShares, latency, throttle time.Duration) {
	s := &t[uint(shard)%shardCount]
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, share := range topics.shares {
		if !share.stored && share.bytes == 0 && share.code == wire.None {
			continue
		}
		row := s.row(topics.key(i))
		if key == wire.Produce {
			addLatency(row, latency)
		} else {
			row.Requests++
			row.BytesOut += share.bytes
		}
		if throttle > 0 {
			row.Throttled++
			row.ThrottleSeconds += throttle.Seconds()
		}
		if share.code != wire.None {
			addError(row, key, share.code)
		}
	}
}

func (s *topicShard) take() map[string]*activity.Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.byKey
	s.byKey = nil
	return taken
}

func addLatency(counts *activity.Counts, latency time.Duration) {
	if latency != untimed {
		seconds := float64(max(latency, 0)) / float64(time.Second)
		counts.Timed++
		counts.LatencySeconds += seconds
		counts.MaxLatencySeconds = max(counts.MaxLatencySeconds, seconds)
	}
}

func addError(counts *activity.Counts, key wire.APIKey, code wire.ErrorCode) {
	counts.Add(activity.Counts{Errors: []activity.ErrorCount{{API: key.String(), Error: code.String(), Count: 1}}})
}
