package server

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers"
)

// Run serves until SIGTERM or SIGINT, or until an upgrade has replaced it. It takes over the process's signals, its log
// level and Go's memory limit. After an error the process must exit: goroutines
// may still be running.
func Run(config *settings.Config, stderr io.Writer) error {
	s := &server{log: newLogWriter(stderr), requests: handlers.NewMetrics()}
	defer s.log.flush()
	output := formatted(s.log, config.LogFormat, stderr)
	s.logger = zerolog.New(output).With().Timestamp().Logger()
	s.proxyLog = &zerolog.TriggerLevelWriter{Writer: output, ConditionalLevel: zerolog.ErrorLevel, TriggerLevel: zerolog.FatalLevel}
	zerolog.SetGlobalLevel(config.LogLevel)
	s.requests.KeepSeries(config.PrincipalSeries, config.TopicSeries)
	s.requests.LogRequests(s.logger, config.SlowRequestThreshold, config.AccessLogSample)
	for _, warning := range config.Warnings {
		s.logger.Warn().Msg(warning)
	}

	stops, reloads, upgrades := make(chan os.Signal, 2), make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(reloads, syscall.SIGHUP)
	signal.Notify(upgrades, syscall.SIGUSR2)
	signal.Ignore(syscall.SIGPIPE) // Losing the log's reader is no reason to drop clients.

	// This goroutine only waits, so that it hears a signal whatever the server is stuck on.
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	done := make(chan error, 1)
	go func() { done <- s.serve(ctx, config, signals{reloads, upgrades}) }()
	var received os.Signal
	select {
	case err := <-done:
		return err
	case received = <-stops:
	}
	s.stopping.Store(true)
	s.logger.Info().Stringer("signal", received).Msg("stopping")
	stop()

	for giveUp := time.After(config.ShutdownTimeout); ; {
		select {
		case err := <-done:
			return err
		case <-stops:
			return errors.New("stopped at once by a second signal")
		case <-giveUp: // Recovery is safe to abandon: the next start repeats it.
			if now := s.current.Load(); now == nil || now.backend == nil {
				return errors.New("stopped before the start was complete")
			}
		}
	}
}
