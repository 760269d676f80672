package gate

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxTopicNames bounds the topics that a listener knows by id. Beyond it, all are forgotten and asked for again.
const maxTopicNames = 200_000

// topicNames remembers what the back end has said. An id never passes to another name, so nothing here goes stale.
type topicNames struct {
	mu   sync.RWMutex
	byID map[[16]byte]string
}

func (t *topicNames) find(id [16]byte) (name string, known bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	name, known = t.byID[id]
	return name, known
}

func (t *topicNames) learn(response *kmsg.MetadataResponse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byID == nil || len(t.byID) > maxTopicNames {
		t.byID = map[[16]byte]string{}
	}
	for _, topic := range response.Topics {
		if topic.Topic != nil && *topic.Topic != "" && topic.TopicID != [16]byte{} {
			t.byID[topic.TopicID] = *topic.Topic
		}
	}
}
