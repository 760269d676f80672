package storage

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
)

// MaxPartitions bounds one topic. With the longest topic name, the last
// partition's directory name is the 255 bytes that file systems allow.
const MaxPartitions = 100_000

// Topic is a snapshot, and read-only. A change makes a new Topic with the same logs.
type Topic struct {
	Name       string
	ID         [16]byte
	Configs    map[string]string // only the keys that were set
	Config     LogConfig         // what is in effect
	Partitions []*Log
	// Attachment is for the caller to cache what it derives from this snapshot.
	Attachment atomic.Value
}

// Partition returns nil if there is no such partition.
func (t *Topic) Partition(index int32) *Log {
	if index < 0 || int(index) >= len(t.Partitions) {
		return nil
	}
	return t.Partitions[index]
}

// Topic returns nil if there is no such topic. It takes no lock.
func (s *Store) Topic(name string) *Topic {
	found, _ := s.byName.Load(name)
	topic, _ := found.(*Topic)
	return topic
}

// TopicByBytes is Topic for a name that is still in a request's buffer.
func (s *Store) TopicByBytes(name []byte) *Topic {
	// A conversion would allocate for long names. The map does not keep a key that it looks up.
	return s.Topic(unsafe.String(unsafe.SliceData(name), len(name)))
}

// TopicByID returns nil if there is no such topic. It takes no lock.
func (s *Store) TopicByID(id [16]byte) *Topic {
	found, _ := s.byID.Load(id)
	topic, _ := found.(*Topic)
	return topic
}

// Topics returns all topics, sorted by name.
func (s *Store) Topics() []*Topic {
	var topics []*Topic
	for _, found := range s.byName.Range {
		topic, _ := found.(*Topic)
		topics = append(topics, topic)
	}
	slices.SortFunc(topics, func(a, b *Topic) int { return strings.Compare(a.Name, b.Name) })
	return topics
}

// CheckTopicName applies Kafka's rules, which also make a name safe as a file name.
func CheckTopicName(name string) error {
	illegal := func(r rune) bool {
		letter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
		return !letter && (r < '0' || r > '9') && r != '.' && r != '_' && r != '-'
	}
	switch {
	case name == "" || name == "." || name == "..":
		return fmt.Errorf("%w: it cannot be %q", ErrInvalidTopic, name)
	case len(name) > topicnames.MaxBytes:
		return fmt.Errorf("%w: it is longer than %d characters", ErrInvalidTopic, topicnames.MaxBytes)
	case strings.ContainsFunc(name, illegal):
		return fmt.Errorf("%w: %q has characters other than ASCII letters, digits, '.', '_' and '-'", ErrInvalidTopic, name)
	}
	return nil
}

// Collide reports whether two names may not both exist.
func (s *Store) Collide(a, b string) bool { return s.collisionKey(a) == s.collisionKey(b) }

// collisionKey is equal for names that may not both exist: Kafka does not
// tell '.' from '_', and some file systems do not tell upper from lower case.
func (s *Store) collisionKey(name string) string {
	if s.caseFolding {
		name = strings.ToLower(name)
	}
	return strings.ReplaceAll(name, ".", "_")
}
