package groups

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/namepattern"
	"github.com/headgate-kafka/headgate/handlers/internal/authorizer"
	"github.com/headgate-kafka/headgate/handlers/policy"
	"github.com/headgate-kafka/headgate/wire"
)

// A patternKey is a regular expression and who subscribes with it. Members share its matches only if they are the same
// principal, so nobody is assigned a topic that it may not describe.
type patternKey struct {
	text   string // empty if there is none
	viewer string // empty if every topic may be described
}

type pattern struct {
	matches
	members int
	stored  bool // the journal has its record
}

type matches struct {
	topics        []string // sorted; never changed
	topicsVersion uint64   // what they were found under; zero if they must be found again
	rules         *authorizer.Rules
}

func (k patternKey) size() int64 { return int64(patternOverheadBytes + len(k.text) + len(k.viewer)) }

// bytesOf is what the pattern is charged for these matches.
func (p *pattern) bytesOf(topics []string) int64 {
	return namesBytes(topics) + int64(p.members*len(topics))*matchOverheadBytes
}

func (g *consumerGroup) ensurePattern(key patternKey) *pattern {
	if g.patterns[key] == nil {
		g.patterns[key] = new(pattern)
		g.ownBytes += key.size()
	}
	return g.patterns[key]
}

func (g *consumerGroup) dropIfUnused(key patternKey) {
	p := g.patterns[key]
	if p == nil || p.members > 0 {
		return
	}
	g.setMatches(key, matches{})
	g.ownBytes -= key.size()
	delete(g.patterns, key)
	delete(g.unsaved.patterns, key)
	if p.stored {
		g.unsaved.obsolete.add(patternRecordKey(g.id, key))
	}
}

// setMatches reports whether the topics have changed.
func (g *consumerGroup) setMatches(key patternKey, found matches) bool {
	p := g.patterns[key]
	old := p.topics
	p.matches = found
	if slices.Equal(old, found.topics) {
		return false
	}
	g.subscribe(old, -1)
	g.subscribe(found.topics, +1)
	g.ownBytes += p.bytesOf(found.topics) - p.bytesOf(old)
	g.unsaved.patterns[key] = true
	return true
}

func (g *consumerGroup) matchedBy(m *consumerMember) []string {
	if p := g.patterns[m.pattern]; p != nil {
		return p.topics
	}
	return nil
}

// A search is the pattern that a heartbeat leaves its member with, and what came of matching it.
type search struct {
	key   patternKey
	found matches
	fresh bool // found is not simply what the group has
	err   error
}

// search matches a member's pattern if it is new, or the topics or the policy have changed. That can take long, so it
// is done without the lock, and the group may have moved on by the time that the result is used.
func (c *Coordinator) search(request *kmsg.ConsumerGroupHeartbeatRequest, rights *authorizer.Rights) search {
	var s search
	now := matches{topicsVersion: c.topicsVersion.Load()}
	if rights != nil {
		s.key.viewer, now.rules = rights.Principal, rights.Rules
	}
	c.recall(request, &s)
	switch {
	case s.key.text == "":
		return search{}
	case s.found.topicsVersion == now.topicsVersion && s.found.rules == now.rules:
		return s
	}
	matchesName, err := namepattern.Compile(s.key.text)
	if err != nil {
		return search{err: wire.Errorf(wire.InvalidRegularExpression, "the subscription's regular expression cannot be used: %.200v", err)}
	}
	for _, topic := range c.store.Topics() {
		act := policy.Act{Operation: kmsg.ACLOperationDescribe, Type: kmsg.ACLResourceTypeTopic, Name: topic.Name}
		if rights != nil && !rights.Allows(act) {
			continue
		}
		if matchesName(topic.Name) {
			now.topics = append(now.topics, topic.Name)
		}
	}
	s.found, s.fresh = now, true
	return s
}

// recall fills in the pattern's text, which a heartbeat brings only when it changes, and its last matches.
func (c *Coordinator) recall(request *kmsg.ConsumerGroupHeartbeatRequest, s *search) {
	c.mu.Lock()
	defer c.unlock()
	g := c.consumerGroups[request.Group]
	if request.SubscribedTopicRegex != nil {
		s.key.text = *request.SubscribedTopicRegex
	} else if g != nil {
		if m := g.find(request.MemberID, request.InstanceID); m != nil {
			s.key.text = m.pattern.text
		}
	}
	if g != nil && g.patterns[s.key] != nil {
		s.found = g.patterns[s.key].matches
	}
}
