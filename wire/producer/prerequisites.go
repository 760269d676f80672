package producer

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// A prerequisite is a request that partitions wait for: metadata, or a producer id. One of a kind runs at a time, with a
// backoff between them. Only the loop touches it.
type prerequisite struct {
	wanted, due, running bool
	begun, ended         uint64
	failures             int
	notBefore            time.Time
}

func (s *sender) planPrerequisite(p *prerequisite, now time.Time) {
	switch {
	case !p.wanted || p.running:
	case now.Before(p.notBefore):
		s.wakeBy(p.notBefore)
	default:
		p.wanted, p.due, p.running = false, true, true
		p.begun++
	}
}

func (s *sender) requestPrerequisites() {
	if s.identifying.due {
		s.identifying.due = false
		s.identify()
	}
	if s.refreshing.due {
		s.refreshing.due = false
		s.refresh()
	}
}

func (s *sender) endPrerequisite(p *prerequisite, failed bool) {
	p.failures++
	if !failed {
		p.failures = 0
	}
	p.running, p.ended = false, p.begun
	p.notBefore = time.Now().Add(s.config.Client.Backoff.Delay(p.failures + 1))
	s.drain()
}

func (s *sender) identify() {
	s.cluster.Request(client.AnyNode, kmsg.NewPtrInitProducerIDRequest(), func(response kmsg.Response, err error) {
		answer, _ := response.(*kmsg.InitProducerIDResponse)
		if err == nil {
			err = wire.ErrorCode(answer.ErrorCode).Err()
		}
		s.mu.Lock()
		if err == nil {
			s.identity = identity{id: answer.ProducerID, epoch: answer.ProducerEpoch}
		} else {
			err = fmt.Errorf("asking for a producer id: %w", err)
			for _, part := range s.active {
				if part.identity == noIdentity {
					part.hinder(err)
				}
			}
		}
		s.identifying.wanted = false // the next pass asks again if it must
		s.mu.Unlock()
		s.endPrerequisite(&s.identifying, err != nil)
	})
}

func (s *sender) wantRefresh(t *topic) { t.wanted, s.refreshing.wanted = true, true }

func (s *sender) refresh() {
	var (
		topics []*topic
		names  []string
	)
	s.mu.Lock()
	for name, t := range s.topics {
		if t.wanted {
			t.wanted = false
			topics, names = append(topics, t), append(names, name)
		}
	}
	s.mu.Unlock()
	s.cluster.Refresh(names, true, func(answers []client.Topic, err error) {
		failed := false
		s.mu.Lock()
		for i, t := range topics {
			answer := client.Topic{Err: err}
			if err == nil {
				answer = answers[i]
			}
			if answer.Err == nil {
				t.learn(answer)
				continue
			}
			failed = true
			for _, part := range t.partitions {
				if len(part.batches) > 0 {
					part.hinder(answer.Err)
				}
			}
		}
		s.mu.Unlock()
		s.endPrerequisite(&s.refreshing, failed)
	})
}

// lookUp fetches a new topic for a caller, whose channel has room for the answer.
func (s *sender) lookUp(name string, answer chan<- client.Topic) {
	s.cluster.Refresh([]string{name}, true, func(topics []client.Topic, err error) {
		if err != nil {
			answer <- client.Topic{Err: err}
			return
		}
		s.reached.Store(true)
		answer <- topics[0]
	})
}

// hinder notes why a partition's batches are held up. If waiting cannot help, it fails those that are not in flight.
func (p *partition) hinder(err error) {
	if client.Retriable(err) {
		p.lastErr = err
		return
	}
	for _, b := range p.batches {
		if b.state != inFlight {
			b.end(-1, err)
		}
	}
	p.acknowledged, p.outOfStep = time.Time{}, false
}
