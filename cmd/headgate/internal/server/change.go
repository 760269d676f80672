package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/reactor"
)

// removalPatience is how long a change waits for a removed listener to drain. Most
// do at once, which frees the name; a slow client must not hold up the next change.
const removalPatience = time.Second

// reload applies the settings, and the files that they name, as they are now.
func (s *server) reload() {
	s.changing.Lock()
	defer s.changing.Unlock()
	was := s.current.Load()
	changes, err := s.reloadFrom(was)
	if err != nil {
		s.refused.Add(1)
		s.always(zerolog.ErrorLevel).Err(err).Msg("reload refused, and nothing changed")
		return
	}
	now := s.current.Load()
	for _, warning := range now.config.Warnings {
		if !slices.Contains(was.config.Warnings, warning) {
			s.logger.Warn().Msg(warning)
		}
	}
	s.warnOfFiles()
	s.always(zerolog.InfoLevel).Strs("changes", changes).Dict("listeners", now.addresses()).Msg("reload applied")
}

func (s *server) reloadFrom(was *snapshot) ([]string, error) {
	config, err := was.config.Reload()
	if err != nil {
		return nil, err
	}
	changes, err := was.config.Changes(config)
	if err != nil {
		return nil, err
	}
	listeners, upstream, err := load(config, &s.stock)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.upstream.Load().checkShape(upstream), checkReplacement(s.upstream.Load().tls, upstream.tls)); err != nil {
		return nil, fmt.Errorf("upstream: %w", err)
	}
	commitPolicy, err := s.policy.prepare(config)
	if err != nil {
		return nil, err
	}
	commits := []func(){func() { s.renewUpstream(upstream) }, commitPolicy}
	for name, loaded := range listeners {
		staying := was.listeners[name]
		if staying == nil {
			continue
		}
		if err := checkReplacement(staying.tls.Load(), loaded.tls.Load()); err != nil {
			return nil, fmt.Errorf("listener %s: %w", name, err)
		}
		listeners[name] = staying
		commits = append(commits, func() { s.replaceTLS(staying, loaded.tls.Load()) })
		if staying.keys != nil {
			commits = append(commits, func() { staying.keys.Adopt(loaded.keys) })
		}
		if staying.options.Login && staying.options.UsersFile != "" {
			commit, err := staying.kafka.SASL.Users.PrepareReload()
			if err != nil {
				return nil, fmt.Errorf("listener %s: sasl.users.file: %w", name, err)
			}
			commits = append(commits, commit)
		}
	}
	return changes, s.apply(was, &snapshot{config: config, backend: was.backend, listeners: listeners}, commits...)
}

// apply moves from one snapshot to the next, whole or not at all. The steps that
// can fail come first and are undone; the rest cannot fail.
func (s *server) apply(was, next *snapshot, commits ...func()) error {
	opened, err := s.openListeners(next.backend, next.config, next.listeners)
	if err != nil {
		return err
	}
	if err := s.resize(was.config.Reactor, next.config.Reactor); err != nil {
		s.removeListeners(next.backend, next.config, opened)
		return errors.Join(err, s.resize(next.config.Reactor, was.config.Reactor))
	}

	for _, commit := range commits {
		commit()
	}
	zerolog.SetGlobalLevel(next.config.LogLevel)
	s.requests.LogRequests(s.logger, next.config.SlowRequestThreshold, next.config.AccessLogSample)
	s.data.SetLimits(next.config.Reactor.Limits)
	if s.control != nil {
		s.control.SetLimits(controlLimits(next.config))
	}
	for _, options := range next.config.Listeners {
		next.listeners[options.Name].network.SetLimits(options.Reactor.Limits)
	}
	for _, l := range opened {
		l.network.Start()
	}
	var removed []*listener
	for name, l := range was.listeners {
		if next.listeners[name] == nil {
			removed = append(removed, l)
		}
	}
	s.current.Store(next)
	s.applied.Add(1)
	s.removeListeners(next.backend, next.config, removed)
	return nil
}

func (s *server) resize(from, to reactor.Config) error {
	if from.Loops != to.Loops { // Even the same number would move connections about.
		if err := s.data.SetLoops(to.Loops); err != nil {
			return fmt.Errorf("num.network.threads: %w", err)
		}
	}
	if err := s.data.SetWorkers(to.Workers); err != nil {
		return fmt.Errorf("num.io.threads: %w", err)
	}
	return nil
}

// removeListeners gives the listeners' connections as long to drain as a stop would.
func (s *server) removeListeners(backend backend, config *settings.Config, listeners []*listener) {
	drained := make(chan struct{})
	s.removals.Go(func() {
		defer close(drained)
		ctx, cancel := context.WithTimeout(context.Background(), config.ShutdownTimeout)
		defer cancel()
		var each sync.WaitGroup
		for _, l := range listeners {
			each.Go(func() {
				if l.keys != nil {
					l.keys.Stop()
				}
				if err := backend.remove(ctx, l); err != nil {
					s.logger.Warn().Str("listener", l.options.Name).Err(err).Msg("a removed listener did not drain within shutdown.timeout")
				}
			})
		}
		each.Wait()
	})
	select {
	case <-drained:
	case <-time.After(removalPatience):
	}
}
