// Package server wires settings to reactors, a back end and the HTTP endpoints,
// and runs them from the start to the stop.
//
// A server has a data plane and, if a listener is named for it, a control plane.
// Each is a reactor of its own, so nothing that fills up in one reaches the other.
//
// What changes while running is one immutable snapshot. Readers (HTTP, the control
// plane) load it without a lock. Writers (the start, a reload, the control plane,
// an upgrade, the stop) take turns under one mutex, and publish a new one.
package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/handover"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/version"
	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/reactor"
)

type server struct {
	// Set before HTTP and the control plane start, then read-only.
	logger          zerolog.Logger
	log             *logWriter
	requests        *handlers.Metrics
	data            *reactor.Reactor
	control         *reactor.Reactor // nil without a control plane
	controlListener *reactor.Listener
	// proxyLog holds the proxy's lines until its ports are bound. It probes the brokers meanwhile, and a failed start is one line.
	proxyLog *zerolog.TriggerLevelWriter

	policy policyFile

	http           *httpPort // nil if it is off
	httpAddress    string
	operatorLogins chan struct{} // holds a token while one is checked

	binary        string                // the path that an upgrade starts
	irreplaceable error                 // why there can be no upgrade, if so
	predecessor   *handover.Predecessor // nil unless an upgrade started this process
	inherited     bequest

	stock    handover.Stock
	outcomes handover.Outcomes
	metrics  continuity
	role     atomic.Int32

	current  atomic.Pointer[snapshot]
	upstream atomic.Pointer[upstream]
	stopping atomic.Bool
	applied  atomic.Uint64 // changes while running
	refused  atomic.Uint64

	upgrades, failedUpgrades atomic.Uint64

	changing sync.Mutex     // held to replace the snapshot
	removals sync.WaitGroup // listeners that were removed and still drain
}

// snapshot is what the server is serving with.
type snapshot struct {
	config    *settings.Config
	backend   backend              // nil until it is open
	listeners map[string]*listener // by name; nil until the start is complete
}

var (
	errStarting = errors.New("the server is starting")
	errStopping = errors.New("the server is stopping")
)

// start opens things in the order that they can be useful in. HTTP and the control
// plane answer while the log is recovered. A data port is bound last, so an open
// port is one that serves. In an upgrade, the predecessor answers on all of them until the end.
func (s *server) start(config *settings.Config) (err error) {
	if config, err = s.inherit(config); err != nil {
		return err
	}
	if limit := config.GoMemoryLimit(); limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit)
	}
	listeners, upstream, err := load(config, &s.stock)
	if err != nil {
		return err
	}
	if s.policy, err = openPolicy(config); err != nil {
		return err
	}
	s.upstream.Store(upstream)
	s.current.Store(&snapshot{config: config})

	dataConfig := config.Reactor
	dataConfig.Logger = reactorLogger(s.logger)
	dataConfig.KeptThreads = keepThreads(config)
	if s.data, err = reactor.New(dataConfig); err != nil {
		return err
	}
	if control := config.ControlListener(); control != nil {
		if err := s.openControlPlane(config, listeners[control.Name]); err != nil {
			return err
		}
	}
	if err := s.openHTTP(config); err != nil {
		return err
	}
	if s.predecessor == nil {
		s.answerOperators()
	} else if err := s.awaitTurn(listeners); err != nil {
		return err
	}
	backend, err := s.openBackend(config)
	if err != nil {
		return err
	}
	s.current.Store(&snapshot{config: config, backend: backend})
	opened, err := s.openListeners(backend, config, listeners)
	if err != nil {
		return err
	}
	if err := s.awaitReadiness(backend); err != nil {
		return err
	}
	_ = s.proxyLog.Trigger() // The log's writer never fails.
	for _, l := range opened {
		l.network.Start()
	}
	s.current.Store(&snapshot{config: config, backend: backend, listeners: listeners})
	s.warnOfFiles()
	s.takeCharge()
	s.announce()
	return nil
}

// announce writes the start-up line.
func (s *server) announce() {
	now := s.current.Load()
	line := s.always(zerolog.InfoLevel).Str("version", version.String()).Str("backend", now.config.Backend()).
		Dict("listeners", now.addresses()).Str("http", s.httpAddress)
	now.backend.describe(line)
	line.Int("loops", now.config.Reactor.Loops).Int("workers", now.config.Reactor.Workers).Int("pid", os.Getpid()).Msg("serving")
}

// always starts a log line that no log level hides: scripts wait for these.
func (s *server) always(level zerolog.Level) *zerolog.Event {
	return s.logger.Log().Stringer(zerolog.LevelFieldName, level)
}

func (now *snapshot) addresses() *zerolog.Event {
	addresses := zerolog.Dict()
	for _, options := range now.config.Listeners {
		addresses.Stringer(options.Name, now.listeners[options.Name].address)
	}
	return addresses
}

// ready returns why clients should not be sent here, or nil.
func (s *server) ready() error {
	switch now := s.current.Load(); {
	case s.stopping.Load():
		return errStopping
	case now.listeners == nil:
		return errStarting
	default:
		return now.backend.ready()
	}
}

// stop answers what was accepted and closes whatever start had opened.
func (s *server) stop() error {
	s.stopping.Store(true)
	s.outcomes.Close()
	s.changing.Lock() // A change under way ends first; later ones see the flag.
	now := s.current.Load()
	s.changing.Unlock()
	if now == nil {
		return nil
	}

	// The last tenth is for the sync. That is never cut short, except by a second signal.
	ctx, cancel := context.WithTimeout(context.Background(), now.config.ShutdownTimeout/10*9)
	defer cancel()
	var undrained, failure error
	if s.data != nil {
		undrained = s.data.StopProcessingRequests(ctx)
		s.removals.Wait()
		if now.backend != nil {
			now.backend.leaveReactor(ctx)
		}
		undrained = errors.Join(undrained, s.data.Shutdown(ctx))
	}
	if now.backend != nil {
		if err := now.backend.close(); err != nil {
			failure = fmt.Errorf("closing the log: %w", err)
		}
	}
	if undrained != nil {
		s.logger.Warn().Err(undrained).Msg("shutdown.timeout passed, and connections that were still owed replies were closed")
	}
	if s.control != nil {
		// Its clients get what is left of the deadline, and are owed nothing that lasts.
		_ = s.control.Shutdown(ctx)
	}
	if s.http != nil {
		failure = errors.Join(failure, s.http.server.Close())
	}
	return failure
}

// signals are the requests that reach a running server.
type signals struct {
	reloads, upgrades <-chan os.Signal
}

// serve runs the server until ctx ends, or until it has been replaced and its connections have gone.
func (s *server) serve(ctx context.Context, config *settings.Config, signals signals) error {
	if err := s.start(config); err != nil {
		handover.ReportFailure(err)
		return errors.Join(err, s.stop())
	}
	chores, endChores := context.WithCancel(context.Background())
	var keeping sync.WaitGroup
	keeping.Go(func() { s.keepHouse(chores, config) })
	successor, err := s.heed(ctx, signals)
	if successor != nil {
		s.retire(ctx, successor)
	} else if err == nil {
		s.outcomes.Close()
		s.warnIfUnheard(handover.NotifyStopping())
		time.Sleep(s.current.Load().config.ShutdownDelay)
	}
	endChores()
	keeping.Wait()
	if err := errors.Join(err, s.stop()); err != nil {
		return err
	}
	s.logger.Info().Msg("stopped")
	return nil
}

// heed acts on signals until ctx ends, a successor is in charge, or the server cannot go on.
func (s *server) heed(ctx context.Context, signals signals) (*handover.Successor, error) {
	for {
		select {
		case <-signals.reloads:
			s.reload()
		case <-signals.upgrades:
			successor, err := s.upgrade(ctx, signals.upgrades)
			if successor != nil && len(signals.reloads) > 0 { // The files may have changed after it read them.
				_ = successor.Signal(syscall.SIGHUP)
			}
			if successor != nil || err != nil {
				return successor, err
			}
		case <-ctx.Done():
			return nil, nil
		}
	}
}

// keepHouse does what is due at intervals, until ctx ends.
func (s *server) keepHouse(ctx context.Context, config *settings.Config) {
	renewals := time.Tick(config.CertificateInterval) // nil if that is off
	var lendings, policyChecks <-chan time.Time
	if config.PolicyFile != "" {
		policyChecks = time.Tick(policyInterval)
	}
	if config.Descriptors().LentToLog(0) > 0 {
		lendings = time.Tick(lendingInterval)
	}
	for {
		select {
		case <-lendings:
			s.lendDescriptors()
		case <-policyChecks:
			s.followPolicyFile()
		case <-renewals:
			s.renewCertificates()
		case <-ctx.Done():
			return
		}
	}
}
