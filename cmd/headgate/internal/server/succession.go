package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/handover"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/version"
	"github.com/headgate-kafka/headgate/reactor"
)

const (
	readinessPollInterval = 2 * time.Millisecond
	// firstReportPatience is how long scrapes wait in the backlog for a predecessor that has frozen.
	firstReportPatience = 2 * time.Second
)

// inherit takes what systemd or a predecessor has passed on, and returns the settings to start with.
func (s *server) inherit(config *settings.Config) (_ *settings.Config, err error) {
	if s.predecessor, err = handover.FindPredecessor(); err != nil {
		return nil, err
	}
	if s.predecessor == nil {
		if s.binary, s.irreplaceable = handover.OwnBinary(); s.irreplaceable == nil {
			s.irreplaceable = handover.CheckSupervisor()
		}
		return config, s.stock.Activate()
	}
	state, err := s.predecessor.Greet(version.String(), &s.stock)
	if err != nil {
		return nil, err
	}
	s.binary = s.predecessor.Binary
	if err := json.Unmarshal(state, &s.inherited); err != nil {
		return nil, fmt.Errorf("reading the old process's state: %w", err)
	}
	if s.inherited.FileHadSettings && !config.FileHasSettings() {
		return nil, settings.ErrFileEmptied
	}
	if len(s.inherited.Overrides) == 0 {
		return config, nil
	}
	var overrides []settings.Override
	for key, value := range s.inherited.Overrides {
		overrides = append(overrides, settings.Override{Key: key, Value: value})
	}
	if config, err = config.With(overrides); err != nil {
		return nil, fmt.Errorf("a value that was set over the control plane no longer fits, so delete it first: %w", err)
	}
	zerolog.SetGlobalLevel(config.LogLevel)
	return config, nil
}

// awaitTurn finds what can be found wrong while the predecessor is still untouched, and then waits for its data directory.
func (s *server) awaitTurn(listeners map[string]*listener) error {
	for owner, secured := range tlsConfigs(listeners, s.upstream.Load()) {
		isInUse := func(raw []byte) bool { return bytes.Equal(raw, ownCertificate(secured).Raw) }
		if err := checkDates(secured); err != nil && !slices.ContainsFunc(s.inherited.Certificates, isInUse) {
			return fmt.Errorf("%s: %w", owner, err)
		}
	}
	for _, l := range listeners {
		if l.network != nil {
			continue
		}
		// A socket that is shared with the predecessor needs no trial, which would change its options.
		if shared, _ := s.stock.Take(portLabel(l.options.Name, ""), l.options.Address()); shared != nil {
			_ = shared.Close()
			continue
		}
		trial := &listener{options: l.options, kafka: l.kafka, stock: l.stock}
		if err := trial.bind(s.data, func(*reactor.Peer) reactor.Session { return nil }); err != nil {
			return err
		}
		if err := trial.network.Close(context.Background()); err != nil {
			return err
		}
	}
	return s.predecessor.AwaitTurn()
}

// tlsConfigs returns each by the name that a message gives its owner. One is nil where there is no TLS.
func tlsConfigs(listeners map[string]*listener, upstream *upstream) map[string]*tls.Config {
	configs := map[string]*tls.Config{"upstream": upstream.tls}
	for name, l := range listeners {
		configs["listener "+name] = l.tls.Load()
	}
	return configs
}

// awaitReadiness keeps a proxy that cannot reach Kafka from replacing one that can.
func (s *server) awaitReadiness(backend backend) error {
	if !s.inherited.Ready {
		return nil
	}
	// The reason must arrive before the predecessor's patience ends.
	for deadline := time.Now().Add(s.inherited.Timeout / 4 * 3); ; time.Sleep(readinessPollInterval) {
		err := backend.ready()
		if _, proxying := backend.(proxyBackend); err == nil || !proxying || time.Now().After(deadline) {
			return err
		}
	}
}

// takeCharge ends the start, once the data listeners accept.
func (s *server) takeCharge() {
	for _, address := range s.stock.Trim() {
		s.logger.Info().Str("address", address).Msg("no listener or known broker has the address of this activated socket, so its clients wait")
	}
	if err := s.outcomes.Listen(); err != nil {
		s.logger.Warn().Err(err).Msg("the command 'headgate upgrade' cannot find this server; SIGUSR2 still upgrades it")
	}
	if s.predecessor == nil {
		s.role.Store(inCharge)
		s.warnIfUnheard(handover.NotifyReady())
		return
	}

	reported := make(chan struct{})
	noteReport := sync.OnceFunc(func() { close(reported) })
	go func() {
		defer noteReport()
		defer s.metrics.predecessorEnded()
		s.predecessor.Follow(func(report json.RawMessage) {
			if err := s.metrics.inherit(report); err != nil {
				s.logger.Warn().Err(err).Msg("cannot read the old process's counts")
			}
			noteReport()
		})
	}()
	select {
	case <-reported:
	case <-time.After(firstReportPatience):
	}
	s.role.Store(inCharge)
	s.answerOperators()
}

// answerOperators starts accepting on the control plane and the HTTP port.
func (s *server) answerOperators() {
	if s.controlListener != nil {
		s.controlListener.Start()
	}
	if s.http != nil {
		s.http.serve(s.logger)
	}
}
