package storage

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

const (
	healthInterval = time.Second
	// probeBytes is about the largest batch that Kafka's defaults allow. With less room the disk counts as full.
	probeBytes = 1 << 20
	probeName  = "probe" + temporarySuffix
)

// health is the latest verdict on whether writes can succeed.
type health struct {
	problem  atomic.Pointer[error] // nil while they can
	failures uint64                // Store.failures at the last check; belongs to checkHealth
}

// Ready says why no write can succeed, or returns nil. It touches no file, and
// is at most about a second behind the disk.
func (s *Store) Ready() error {
	if s.closing.Load() {
		return ErrClosed
	}
	if problem := s.health.problem.Load(); problem != nil {
		return *problem
	}
	return nil
}

// checkHealth tries the disk itself, because a server that is not ready is sent
// no client whose write could show that there is room again. It writes nothing
// while there is no reason for doubt.
func (s *Store) checkHealth() {
	failures, wasReady := s.failures.Load(), s.health.problem.Load() == nil
	if space, known := s.Space(); wasReady && failures == s.health.failures && (!known || space.Free >= probeBytes) {
		return
	}
	problem := s.probe()
	if outOfDescriptors(problem) {
		return // that says nothing about the disk
	}
	s.health.failures = failures
	if problem == nil {
		problem = s.everyLogFailed()
	}
	if problem == nil {
		s.health.problem.Store(nil)
		if !wasReady {
			s.options.Logger.Info().Msg("the data directory takes writes again")
		}
		return
	}
	s.health.problem.Store(&problem)
	if wasReady {
		s.options.Logger.Error().Err(problem).Msg("no write can succeed")
	}
}

func (s *Store) probe() error {
	path := s.path(probeName)
	err := writeFile(s.files, path, writing(make([]byte, probeBytes)))
	if err == nil {
		err = s.files.Remove(path)
	}
	if err != nil {
		return fmt.Errorf("the data directory cannot be written: %w", err)
	}
	return nil
}

// everyLogFailed returns an error if clients have partitions, and all are read-only.
func (s *Store) everyLogFailed() (failure error) {
	for _, log := range s.logs() {
		if strings.HasPrefix(log.name, "__") {
			continue // Kafka's prefix for internal topics
		}
		failure = log.interrupted()
		if failure == nil || errors.Is(failure, ErrUnknownTopic) {
			return nil
		}
	}
	return failure
}
