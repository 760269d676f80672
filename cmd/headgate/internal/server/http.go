package server

import (
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/pprof"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"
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

	httpDrainTimeout      = 2 * time.Second
	httpDrainPollInterval = 5 * time.Millisecond
	// httpLabel cannot be that of a listener's port, which has a slash.
	httpLabel = "http"
)

// httpPort is the HTTP endpoints with their socket.
type httpPort struct {
	socket      *net.TCPListener
	limited     net.Listener // around socket
	server      *http.Server
	connections atomic.Int64
	serving     sync.WaitGroup
}

// openHTTP binds the port, and does not start accepting.
func (s *server) openHTTP(config *settings.Config) error {
	s.httpAddress = config.HTTPAddress
	if s.httpAddress == settings.Off {
		return nil
	}
	socket, err := s.listenHTTP(config.HTTPAddress)
	if err != nil {
		return fmt.Errorf("http.listen: %w; choose another address, or off", err)
	}
	s.httpAddress = socket.Addr().String()
	port := &httpPort{socket: socket.(*net.TCPListener), limited: eitherListener{netutil.LimitListener(socket, config.Descriptors().HTTP), s}}
	port.server = &http.Server{
		Handler: s.routes(config), ErrorLog: log.New(s.logger, "", 0), MaxHeaderBytes: httpMaxHeaderBytes, ConnState: port.count, ConnContext: withConn,
		ReadTimeout: httpReadTimeout, WriteTimeout: httpWriteTimeout, IdleTimeout: httpIdleTimeout,
	}
	s.http = port
	return nil
}

func (s *server) listenHTTP(address string) (net.Listener, error) {
	switch inherited, err := s.stock.Take(httpLabel, address); {
	case err != nil:
		return nil, err
	case inherited == nil:
		return net.Listen("tcp", address)
	default:
		defer func() { _ = inherited.Close() }() // The listener has a duplicate.
		return net.FileListener(inherited)
	}
}

func (p *httpPort) serve(logger zerolog.Logger) {
	p.serving.Go(func() {
		if err := p.server.Serve(p.limited); !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			logger.Error().Err(err).Msg("the HTTP endpoints have stopped")
		}
	})
}

func (p *httpPort) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		p.connections.Add(1)
	case http.StateClosed, http.StateHijacked:
		p.connections.Add(-1)
	default:
	}
}

// stopAccepting sends scrapers that keep their connection to the successor. Shutdown would not do: it drops a request
// that is read after it has begun.
func (p *httpPort) stopAccepting() {
	_ = p.limited.Close() // The descriptor is gone whatever it returns.
	p.serving.Wait()
	p.server.SetKeepAlivesEnabled(false)
}

// drain follows stopAccepting. It cuts off streams and profiles.
func (p *httpPort) drain() {
	for began := time.Now(); p.connections.Load() > 0 && time.Since(began) < httpDrainTimeout; {
		time.Sleep(httpDrainPollInterval)
	}
	_ = p.server.Close() // It has no listener left that could fail to close.
}

func (s *server) routes(config *settings.Config) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{s}, s.requests)
	prometheus.WrapRegistererWithPrefix(metricPrefix, registry).MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	s.metrics.own = registry

	routes := http.NewServeMux()
	routes.Handle("GET /metrics", scrapeHandler(&s.metrics))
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
	s.operatorLogins = make(chan struct{}, 1)
	routes.Handle("GET /activity", s.forOperators(s.serveActivity))
	routes.Handle("POST /kick", s.forOperators(s.serveKick))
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
