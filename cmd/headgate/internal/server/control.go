package server

import (
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers/control"
	"github.com/headgate-kafka/headgate/reactor"
)

// The control plane is sized as Kafka's is. Its memory is its own, and small: its
// requests are a few settings.
const (
	controlQueuedRequests = 20
	controlMemoryBytes    = 4 << 20
	controlMaxFrameBytes  = 1 << 20
	// It answers before the log, which holds the real id, is open.
	controlClusterID = "headgate-control-plane"
)

func controlLimits(config *settings.Config) reactor.Limits {
	return reactor.Limits{IdleTimeout: config.Reactor.Limits.IdleTimeout, MaxDescriptors: config.Descriptors().Control}
}

// openControlPlane binds its port, and does not start accepting.
func (s *server) openControlPlane(config *settings.Config, l *listener) (err error) {
	logger := s.logger.With().Str("plane", "control").Logger()
	s.control, err = reactor.New(reactor.Config{
		Loops: 1, Workers: 1, QueuedRequests: controlQueuedRequests,
		RequestMemoryBytes: controlMemoryBytes, ResponseMemoryBytes: controlMemoryBytes, MaxFrameBytes: controlMaxFrameBytes,
		FrameStallTimeout: config.Reactor.FrameStallTimeout, Limits: controlLimits(config), Logger: reactorLogger(logger),
	})
	if err != nil {
		return err
	}
	plane, err := control.New(control.Config{
		Describe: s.describeSettings, Alter: s.alterSettings,
		NodeID: config.Broker.NodeID, ClusterID: controlClusterID, Logger: logger,
		SuperUsers: func() []string { return s.current.Load().config.SuperUsers },
	})
	if err != nil {
		return err
	}
	l.kafka.Metrics, l.kafka.Logger = s.metricsOf(config, l.options.Name), s.logger
	if err := l.bind(s.control, plane.Sessions(l.kafka)); err != nil {
		return err
	}
	l.followKeys(s.logger)
	s.controlListener = l.network
	return nil
}

func (s *server) describeSettings() []control.Setting {
	var described []control.Setting
	for _, entry := range s.current.Load().config.Entries() {
		source := control.SourceStatic
		switch entry.Source {
		case settings.FromDefault:
			source = control.SourceDefault
		case settings.FromControlPlane:
			source = control.SourceDynamic
		}
		described = append(described, control.Setting{
			Name: entry.Key, Value: entry.Value, Documentation: entry.Help, Source: source, ReadOnly: !entry.Live, Sensitive: entry.Secret,
		})
	}
	return described
}

func (s *server) alterSettings(changes []control.Change, validateOnly bool) error {
	overrides := make([]settings.Override, len(changes))
	for i, change := range changes {
		overrides[i] = settings.Override{Key: change.Name, Value: change.Value, Delete: change.Delete}
	}
	err := s.override(overrides, validateOnly)
	if err != nil && !validateOnly {
		s.refused.Add(1)
	}
	return err
}

// override reads no file, so a broken certificate cannot keep a limit from being raised.
func (s *server) override(overrides []settings.Override, validateOnly bool) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	was := s.current.Load()
	switch {
	case s.stopping.Load():
		return errStopping
	case s.role.Load() == arriving:
		return errStarting
	case s.role.Load() != inCharge: // The successor would not get the value.
		return errUpgrading
	}
	config, err := was.config.With(overrides)
	if err != nil {
		return err
	}
	if _, err := was.config.Changes(config); err != nil || validateOnly {
		return err
	}
	next := &snapshot{config: config, backend: was.backend, listeners: map[string]*listener{}}
	for _, options := range config.Listeners {
		next.listeners[options.Name] = was.listeners[options.Name]
	}
	return s.apply(was, next)
}
