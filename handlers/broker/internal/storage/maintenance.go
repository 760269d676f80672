package storage

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// checkpointInterval bounds how much a start reads after a crash. A roll also
// brings a checkpoint.
const checkpointInterval = time.Minute

// firstPassDelay is the longest wait for retention after a start. A server that
// is restarted often would otherwise never get to it.
const firstPassDelay = 30 * time.Second

// chores is the background work. Checkpoints have a goroutine of their own,
// so that a long compaction does not hold them up.
type chores struct {
	stopping chan struct{}
	running  sync.WaitGroup
	wake     chan struct{} // holds a token when rolled may not be empty

	mu     sync.Mutex
	rolled map[*Log]struct{} // nil without background work
}

func (c *chores) init() {
	c.stopping, c.wake = make(chan struct{}), make(chan struct{}, 1)
}

func (c *chores) stop() {
	close(c.stopping)
	c.running.Wait()
}

func (c *chores) checkpointSoon(l *Log) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rolled == nil {
		return
	}
	c.rolled[l] = struct{}{}
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

func (c *chores) takeRolled() []*Log {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer clear(c.rolled)
	return slices.Collect(maps.Keys(c.rolled))
}

// startChores drops errors: each was logged, and the next pass tries again.
func (s *Store) startChores() {
	if s.options.MaintenanceInterval < 0 {
		return
	}
	c := &s.chores
	c.rolled = map[*Log]struct{}{}
	c.running.Go(func() {
		ticks := time.NewTicker(checkpointInterval)
		defer ticks.Stop()
		for {
			select {
			case <-c.stopping:
				return
			case <-c.wake:
				_ = inParallel(c.takeRolled(), (*Log).checkpointIfChanged)
			case <-ticks.C:
				_ = inParallel(s.logs(), (*Log).checkpointIfChanged)
			}
		}
	})
	c.running.Go(func() {
		retention := time.NewTicker(min(firstPassDelay, s.options.MaintenanceInterval))
		defer retention.Stop()
		compaction := time.NewTicker(s.options.CompactionInterval)
		defer compaction.Stop()
		for {
			select {
			case <-c.stopping:
				return
			case <-retention.C:
				retention.Reset(s.options.MaintenanceInterval)
				_ = s.clean((*Log).expire, (*Log).compact)
			case <-compaction.C:
				_ = s.clean((*Log).compact)
			}
		}
	})
	s.checkHealth()
	c.running.Go(func() {
		ticks := time.NewTicker(healthInterval)
		defer ticks.Stop()
		for {
			select {
			case <-c.stopping:
				return
			case <-ticks.C:
				s.checkHealth()
			}
		}
	})
}

// Maintain does now what the background does in time: it expires producers,
// applies retention, compacts, and moves recovery points. It goes on after an
// error, and returns the first.
func (s *Store) Maintain() error {
	first := s.clean((*Log).expire, (*Log).compact)
	for _, log := range s.logs() {
		first = cmp.Or(first, log.checkpointIfChanged())
	}
	return first
}

// clean takes all logs through one pass before it begins the next. Retention
// should come first: it is quick, and frees the space that compaction needs.
func (s *Store) clean(passes ...func(*Log, *LogConfig, int64) error) (first error) {
	for _, pass := range passes {
		for _, log := range s.logs() {
			if err := log.clean(pass); !errors.Is(err, ErrUnknownTopic) {
				first = cmp.Or(first, err)
			}
		}
	}
	return first
}

func (l *Log) clean(pass func(*Log, *LogConfig, int64) error) error {
	l.cleaning.Lock()
	defer l.cleaning.Unlock()
	if err := l.interrupted(); err != nil {
		return err
	}
	return pass(l, l.config.Load(), l.store.nowMillis())
}

// interrupted says why slow work should stop, if it should.
func (l *Log) interrupted() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.writable()
}

func (l *Log) expire(config *LogConfig, now int64) error {
	l.compactionFailed = false
	expired := l.producers.expire(now - l.store.options.ProducerExpiration.Milliseconds())
	l.mu.Lock()
	l.changed = l.changed || expired
	l.mu.Unlock()
	return l.applyRetention(config, now)
}
