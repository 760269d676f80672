// Package topicnames has the forms of topics' names and ids, and remembers which topic has which id.
package topicnames

import "sync"

// maxTopics bounds the topics that are known by id. Beyond it, all are forgotten and learned again.
const maxTopics = 200_000

// Names holds what a back end has said. An id never passes to another name, so nothing here goes stale.
// The zero value is ready, and safe for concurrent use.
type Names struct {
	mu   sync.RWMutex
	byID map[[16]byte]string
	all  map[string]struct{}
}

// Has reports whether a topic of this name has been learned.
func (n *Names) Has(name string) bool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	_, known := n.all[name]
	return known
}

// Find returns the name of the topic with an id.
func (n *Names) Find(id [16]byte) (name string, known bool) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	name, known = n.byID[id]
	return name, known
}

// Learn copies the name, unless it is known.
func (n *Names) Learn(id [16]byte, name []byte) {
	if known, _ := n.Find(id); known == string(name) || id == [16]byte{} || len(name) == 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byID == nil || len(n.byID) > maxTopics {
		n.byID, n.all = map[[16]byte]string{}, map[string]struct{}{}
	}
	kept := string(name)
	n.byID[id], n.all[kept] = kept, struct{}{}
}
