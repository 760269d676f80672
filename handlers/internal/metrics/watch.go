package metrics

import (
	"fmt"
	"sync"
	"time"
)

const (
	sampleInterval = time.Second
	maxWatchers    = 8
	// maxUnreadSamples wait for a watcher. One that falls further behind is dropped, so that it never has a gap.
	maxUnreadSamples = 4
)

// sampler ends an interval each second, for as long as there is a watcher or a series to feed.
type sampler struct {
	mu       sync.Mutex // guards the rest, and is held while sampling
	watchers map[chan *Sample]struct{}
	series   *series
	began    time.Duration
	timer    *time.Timer // nil while it is stopped
	run      int         // tells the present timer from one that was stopped too late
}

// Watch returns a sample for each interval, until stop is called. All that happens after its return is in one of them.
// The channel closes if it is not read.
func (m *Set) Watch() (samples <-chan *Sample, stop func(), err error) {
	s := &m.sampler
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.watchers) >= maxWatchers {
		return nil, nil, fmt.Errorf("the server has its limit of %d watchers", maxWatchers)
	}
	if s.watchers == nil {
		s.watchers = map[chan *Sample]struct{}{}
	}
	watcher := make(chan *Sample, maxUnreadSamples)
	s.watchers[watcher] = struct{}{}
	m.adjustSampler()
	return watcher, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, watcher)
		m.adjustSampler()
	}, nil
}

// adjustSampler starts or stops it, and either way drops the tallies. It needs the sampler's mu.
func (m *Set) adjustSampler() {
	s := &m.sampler
	needed := len(s.watchers) > 0 || s.series != nil
	if needed == (s.timer != nil) {
		return
	}
	m.watched.Store(false)
	_, s.began = m.sample(s.began, false)
	m.watched.Store(needed)
	s.run++
	if run := s.run; needed {
		s.timer = time.AfterFunc(sampleInterval, func() { m.tick(run) })
	} else {
		s.timer.Stop()
		s.timer = nil
	}
}

func (m *Set) tick(run int) {
	s := &m.sampler
	s.mu.Lock()
	defer s.mu.Unlock()
	if run != s.run {
		return
	}
	s.timer.Reset(sampleInterval)
	var sample *Sample
	sample, s.began = m.sample(s.began, len(s.watchers) > 0)
	if s.series != nil {
		s.series.add(sample, &m.topicNames)
	}
	for watcher := range s.watchers {
		select {
		case watcher <- sample:
		default:
			close(watcher)
			delete(s.watchers, watcher)
		}
	}
	m.adjustSampler()
}
