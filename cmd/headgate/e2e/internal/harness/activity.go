package harness

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

// Watcher reads a server's /activity until the test ends.
type Watcher struct {
	t       testing.TB
	decoder *json.Decoder
}

// Watch returns once the server counts.
func (s *Server) Watch() *Watcher {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
	s.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.HTTP+"/activity", nil)
	Must(s.t, err)
	response, err := (&http.Client{Transport: new(http.Transport)}).Do(request) //nolint:bodyclose // The context closes it.
	Must(s.t, err)
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("/activity: %s", response.Status)
	}
	return &Watcher{s.t, json.NewDecoder(response.Body)}
}

// Next waits for the next report.
func (w *Watcher) Next() (report activity.Report) {
	w.t.Helper()
	Must(w.t, w.decoder.Decode(&report))
	return report
}
