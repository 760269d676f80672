package server

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

// heldCollector keeps each scrape until it is released.
type heldCollector struct{ entered, release chan struct{} }

func (heldCollector) Describe(chan<- *prometheus.Desc) {}

func (c heldCollector) Collect(chan<- prometheus.Metric) {
	c.entered <- struct{}{}
	<-c.release
}

func TestScrapesBeyondTheLimitAreRefused(t *testing.T) {
	held := heldCollector{make(chan struct{}), make(chan struct{})}
	registry := prometheus.NewRegistry()
	registry.MustRegister(held)
	handler, statuses := scrapeHandler(registry), make(chan int, maxConcurrentScrapes+1)
	admitted := func() bool {
		go func() {
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
			statuses <- response.Code
		}()
		select {
		case <-held.entered:
			return true
		case status := <-statuses:
			if status != http.StatusServiceUnavailable {
				t.Errorf("refused with status %d", status)
			}
			return false
		}
	}
	defer close(held.release)
	for i := range maxConcurrentScrapes + 1 {
		if got, want := admitted(), i < maxConcurrentScrapes; got != want {
			t.Fatalf("scrape %d: admitted is %v", i+1, got)
		}
	}
}
