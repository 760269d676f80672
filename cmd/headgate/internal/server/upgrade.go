package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/handover"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers/proxy"
)

// This file is the old process's side of an upgrade, and succession.go the new one's.

const (
	// quiescePatience is how long the embedded log still starts the requests that had arrived. Every client waits meanwhile.
	quiescePatience = 100 * time.Millisecond
	// maxRetirement, after upgrade.spread, outlasts a join that waits for Kafka's default rebalance timeout of five minutes.
	maxRetirement = 6 * time.Minute
	// reportInterval is how often a retired process tells its successor what it has counted.
	reportInterval = time.Second
)

// role is a process's part in the service.
//
//	arriving ─► inCharge ⇄ upgrading ─► retired
type role = int32

const (
	arriving role = iota
	inCharge
	upgrading
	retired
)

var errUpgrading = errors.New("the server is being upgraded; try again")

// bequest is what a successor gets besides the sockets. Other releases read it, so fields may only be added.
type bequest struct {
	Overrides map[string]string `json:"overrides"` // the values that were set over the control plane
	Learned   *proxy.Learned    `json:"learned"`
	Ready     bool              `json:"ready"` // if so, the successor must be ready too
	Timeout   time.Duration     `json:"timeout"`
	// The rest lets the successor refuse what a reload would.
	FileHadSettings bool     `json:"file_had_settings"`
	Certificates    [][]byte `json:"certificates"` // those in use
}

// upgrade runs from the signal until the successor is in charge, or has been killed. It ends early with ctx. After a failure
// it returns no successor, and an error only if this process cannot serve on either.
func (s *server) upgrade(ctx context.Context, repeats <-chan os.Signal) (_ *handover.Successor, fatal error) {
	s.outcomes.Begin()
	s.changing.Lock() // A change under way ends first; later ones see the role.
	s.role.Store(upgrading)
	s.changing.Unlock()

	successor, err := s.handOver(ctx)
	if err == nil {
		s.stepDown(successor)
		return successor, nil
	}
	if ctx.Err() != nil {
		err = errStopping
	}
	// Before a stop too: only a log that is open can be synced and marked as closed cleanly.
	if fatal = s.reclaimDirectory(); fatal != nil {
		fatal = fmt.Errorf("after a failed upgrade, the old process cannot open the log again: %w", fatal)
	}
	s.stock.Trim()
	s.failedUpgrades.Add(1)
	s.role.Store(inCharge)
	s.always(zerolog.ErrorLevel).Err(err).Msg("upgrade failed")
	if fatal != nil {
		err = fmt.Errorf("%w; %w", err, fatal)
	} else if ctx.Err() == nil {
		err = fmt.Errorf("%w; the old process serves on", err)
	}
	if len(repeats) > 0 { // It asked for what has just failed.
		<-repeats
	}
	s.outcomes.Announce(handover.Outcome{Error: err.Error()})
	return nil, fatal
}

func (s *server) handOver(ctx context.Context) (*handover.Successor, error) {
	if s.irreplaceable != nil {
		return nil, s.irreplaceable
	}
	now := s.current.Load()
	successor, err := handover.Start(ctx, s.binary, now.config.UpgradeTimeout)
	if err != nil {
		return nil, err
	}
	s.always(zerolog.InfoLevel).Str("binary", s.binary).Int("pid", successor.PID()).Msg("upgrading")
	if err := s.lead(ctx, successor, now); err != nil {
		return nil, successor.Abort(err)
	}
	return successor, nil
}

// lead takes the successor through its steps.
func (s *server) lead(ctx context.Context, successor *handover.Successor, now *snapshot) error {
	if err := successor.Greet(); err != nil {
		return err
	}
	left := bequest{Overrides: now.config.Overrides(), Ready: now.backend.ready() == nil, Timeout: now.config.UpgradeTimeout}
	left.FileHadSettings = now.config.FileHasSettings()
	for _, secured := range tlsConfigs(now.listeners, s.upstream.Load()) {
		if certificate := ownCertificate(secured); certificate != nil {
			left.Certificates = append(left.Certificates, certificate.Raw)
		}
	}
	if backend, proxying := now.backend.(proxyBackend); proxying {
		left.Learned = backend.proxy.Learned()
	}
	state, err := json.Marshal(left)
	if err != nil {
		return err
	}
	sockets, err := s.sockets(now)
	if err != nil {
		return fmt.Errorf("duplicating the listening sockets: %w", err)
	}
	// The stock keeps the ports open while the embedded log has no listeners, and gives them back if the successor fails.
	if err := s.stock.Add(sockets); err != nil {
		return err
	}
	if err := successor.Prepare(append(sockets, s.stock.Activated()...), state); err != nil {
		return err
	}
	s.metrics.keepCounts()
	if embedded, is := now.backend.(embeddedBackend); is {
		if err := s.releaseDirectory(ctx, embedded); err != nil {
			return err
		}
	}
	return successor.AwaitServing()
}

// sockets returns duplicates of every listening socket.
func (s *server) sockets(now *snapshot) (sockets []handover.Socket, err error) {
	for name, l := range now.listeners {
		ports, portsErr := l.network.Sockets()
		err = errors.Join(err, portsErr)
		for _, port := range ports {
			sockets = append(sockets, handover.Socket{Label: portLabel(name, port.Label), Address: port.Address, File: port.File})
		}
	}
	if err == nil && s.http != nil {
		var socket handover.Socket
		if socket, err = handover.Duplicate(httpLabel, now.config.HTTPAddress, s.http.socket); err == nil {
			sockets = append(sockets, socket)
		}
	}
	if err != nil {
		handover.CloseAll(sockets)
		return nil, err
	}
	return sockets, nil
}

func portLabel(listener, port string) string { return listener + "/" + port }

// releasedBackend is the embedded log while another process has its directory. Clients wait in the backlog.
type releasedBackend struct {
	embeddedBackend
	readiness error
}

func (b releasedBackend) ready() error { return b.readiness }
func (releasedBackend) close() error   { return nil }

// releaseDirectory answers what has arrived, and closes the log. The connections end in the background.
func (s *server) releaseDirectory(ctx context.Context, embedded embeddedBackend) error {
	// The first takes as long as there is to sync, and the second only as long as the first took. A fault is logged
	// where it happens, and is no reason to keep the old binary.
	for range 2 {
		_ = embedded.broker.Checkpoint()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	now := s.current.Load()
	released := releasedBackend{embedded, embedded.ready()}
	s.replaceBackend(released, now.listeners)

	ctx, cancel := context.WithTimeout(ctx, now.config.ShutdownTimeout)
	defer cancel()
	embedded.broker.AnnounceRelease()
	var quiescing sync.WaitGroup
	for _, l := range now.dataListeners() {
		quiescing.Go(func() { _ = l.network.Quiesce(ctx, quiescePatience) }) // The log refuses a request that outlasts this.
	}
	quiescing.Wait()
	s.metrics.keepCounts()
	err := embedded.broker.Release()
	for _, l := range now.dataListeners() {
		s.removals.Go(func() { s.closeListener(l, now.config) })
	}
	if err != nil {
		return fmt.Errorf("closing the log: %w", err)
	}
	return nil
}

// reclaimDirectory undoes releaseDirectory, if it came to that.
func (s *server) reclaimDirectory() error {
	now := s.current.Load()
	if _, released := now.backend.(releasedBackend); !released {
		return nil
	}
	backend, err := s.openBackend(now.config)
	if err != nil {
		return err
	}
	listeners := maps.Clone(now.listeners)
	defer s.metrics.keepCounts()
	defer s.replaceBackend(backend, listeners)
	for _, was := range now.dataListeners() {
		l := &listener{options: was.options, kafka: was.kafka, keys: was.keys, stock: was.stock}
		l.tls.Store(was.tls.Load())
		if err := backend.open(l); err != nil {
			return err
		}
		l.network.SetLimits(now.config.Listener(l.options.Name).Reactor.Limits)
		l.network.Start()
		listeners[l.options.Name] = l
	}
	return nil
}

func (s *server) replaceBackend(backend backend, listeners map[string]*listener) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.current.Store(&snapshot{config: s.current.Load().config, backend: backend, listeners: listeners})
}

func (now *snapshot) dataListeners() (listeners []*listener) {
	for _, l := range now.listeners {
		if !l.options.Control {
			listeners = append(listeners, l)
		}
	}
	return listeners
}

// closeListener gives the connections as long to drain as a stop would.
func (s *server) closeListener(l *listener, config *settings.Config) {
	ctx, cancel := context.WithTimeout(context.Background(), config.ShutdownTimeout)
	defer cancel()
	if err := l.network.Close(ctx); err != nil {
		s.logger.Warn().Str("listener", l.options.Name).Err(err).Msg("a listener did not drain within shutdown.timeout")
	}
}

// stepDown puts the successor in charge.
func (s *server) stepDown(successor *handover.Successor) {
	s.role.Store(retired)
	s.warnIfUnheard(handover.NotifyMainProcess(successor.PID()))
	if s.predecessor != nil {
		s.predecessor.Superseded()
	}
	s.outcomes.Close()
	s.stock.Trim()
	s.upgrades.Add(1)
	if s.http != nil {
		s.http.stopAccepting()
	}
	successor.Report(s.metrics.freeze())
}

// retire lets the connections go, and returns when they have, when ctx ends, or when the successor has ended.
func (s *server) retire(ctx context.Context, successor *handover.Successor) {
	now := s.current.Load()
	ctx, cancel := context.WithTimeout(ctx, now.config.UpgradeSpread+maxRetirement)
	defer cancel()
	go func() {
		if superseded := successor.AwaitEnd(); !superseded {
			s.logger.Warn().Int("pid", successor.PID()).Msg("the new process has ended, so the old one stops too")
			cancel()
		}
	}()

	var leaving, portsClosed sync.WaitGroup
	if backend, proxying := now.backend.(proxyBackend); proxying {
		backend.proxy.FreezePorts()
	}
	for _, l := range now.listeners {
		portsClosed.Go(func() { _ = l.network.ClosePorts() }) // The descriptors are gone whatever it returns.
		if l.options.Control {
			leaving.Go(func() { s.closeListener(l, now.config) })
		} else {
			leaving.Go(func() { _ = l.network.Retire(ctx, now.config.UpgradeSpread) }) // The stop that follows deals with the rest.
		}
	}
	if s.http != nil {
		leaving.Go(s.http.drain)
	}
	portsClosed.Wait()
	usersFiles := map[string]os.FileInfo{}
	s.followUsers(now, usersFiles)
	s.always(zerolog.InfoLevel).Int("pid", successor.PID()).Str("version", successor.Version).Msg("upgraded")
	s.outcomes.Announce(handover.Outcome{PID: successor.PID(), Version: successor.Version})

	left := make(chan struct{})
	go func() { leaving.Wait(); close(left) }()
	for reports := time.Tick(reportInterval); ctx.Err() == nil; successor.Report(s.metrics.report()) {
		select {
		case <-reports:
			s.followUsers(now, usersFiles)
		case <-left:
			cancel()
		case <-ctx.Done():
		}
	}
}

// followUsers ends the sessions of users who were removed, since reloads no longer reach a retired process. It notes
// in seen, by listener, which file it has read.
func (s *server) followUsers(now *snapshot, seen map[string]os.FileInfo) {
	s.changing.Lock()
	defer s.changing.Unlock()
	for name, l := range now.listeners {
		if !l.options.Login || l.options.UsersFile == "" {
			continue
		}
		file, err := os.Stat(l.options.UsersFile)
		if was := seen[name]; err != nil || was != nil && os.SameFile(was, file) && was.ModTime().Equal(file.ModTime()) {
			continue
		}
		seen[name] = file
		if commit, err := l.kafka.SASL.Users.PrepareReload(); err == nil { // A broken file is for the successor's reload to report.
			commit()
		}
	}
}

func (s *server) warnIfUnheard(err error) {
	if err != nil {
		s.logger.Warn().Err(err).Msg("cannot notify systemd")
	}
}
