package server

import (
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

const (
	httpReadTimeout    = 10 * time.Second
	httpWriteTimeout   = time.Minute // A profile extends it by its own length.
	httpIdleTimeout    = 2 * time.Minute
	httpMaxHeaderBytes = 16 << 10
	// maxConcurrentScrapes keeps scrapers from taking the loops' CPU. More get a 503.
	maxConcurrentScrapes = 4
)

func (s *server) startHTTP(config *settings.Config) error {
	s.httpAddress = config.HTTPAddress
	if s.httpAddress == settings.Off {
		return nil
	}
	socket, err := net.Listen("tcp", config.HTTPAddress)
	if err != nil {
		return fmt.Errorf("http.listen: %w; choose another address, or off", err)
	}
	s.httpAddress = socket.Addr().String()
	server := &http.Server{
		Handler: s.routes(config), ErrorLog: log.New(s.logger, "", 0), MaxHeaderBytes: httpMaxHeaderBytes,
		ReadTimeout: httpReadTimeout, WriteTimeout: httpWriteTimeout, IdleTimeout: httpIdleTimeout,
	}
	s.http = server
	go func() {
		if err := server.Serve(netutil.LimitListener(socket, config.Descriptors().HTTP)); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error().Err(err).Msg("the HTTP endpoints have stopped")
		}
	}()
	return nil
}

func (s *server) routes(config *settings.Config) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, s.requests)
	prometheus.WrapRegistererWithPrefix(metricPrefix, registry).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", scrapeHandler(registry))
	routes.HandleFunc("GET /healthz", func(response http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(response, "ok")
	})
	routes.HandleFunc("GET /readyz", func(response http.ResponseWriter, _ *http.Request) {
		if err := s.ready(); err != nil {
			http.Error(response, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(response, "ok")
	})
	if config.Pprof {
		routes.HandleFunc("/debug/pprof/", pprof.Index)
		routes.HandleFunc("/debug/pprof/profile", pprof.Profile)
		routes.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		routes.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return routes
}

func scrapeHandler(metrics prometheus.Gatherer) http.Handler {
	return promhttp.HandlerFor(metrics, promhttp.HandlerOpts{MaxRequestsInFlight: maxConcurrentScrapes})
}
