package server

import (
	"encoding/json"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/version"
	"github.com/headgate-kafka/headgate/handlers/activity"
	"github.com/headgate-kafka/headgate/reactor"
)

const (
	// reportWriteTimeout ends the stream of a watcher that has stopped reading.
	reportWriteTimeout = 10 * time.Second
	maxKickBytes       = 256 << 10
)

var started = time.Now()

// serveActivity streams a report each second, one to a line.
func (s *server) serveActivity(response http.ResponseWriter, request *http.Request, operator string) {
	count := 0
	if query := request.URL.Query(); query.Has("count") {
		var err error
		if count, err = strconv.Atoi(query.Get("count")); err != nil || count < 1 {
			http.Error(response, "count must be a number of reports, from 1", http.StatusBadRequest)
			return
		}
	}
	reports, err := s.requests.Watch(request.Context(), request.URL.Query().Get("match"))
	if err != nil {
		http.Error(response, err.Error(), http.StatusServiceUnavailable)
		return
	}
	response.Header().Set("Content-Type", "application/x-ndjson")
	response.Header().Set("X-Content-Type-Options", "nosniff")
	control, encoder := http.NewResponseController(response), json.NewEncoder(response)
	if control.SetReadDeadline(time.Time{}) != nil || control.Flush() != nil {
		return
	}
	before := s.measureLoad()
	for report := range reports {
		if s.role.Load() == retired || operator != localOperator && s.changedSince(connOf(request)) {
			return // It must ask the successor, or log in again since it may have lost its rights.
		}
		after := s.measureLoad()
		report.Server, before = s.describe(before, after), after
		count--
		if control.SetWriteDeadline(time.Now().Add(reportWriteTimeout)) != nil || encoder.Encode(report) != nil || control.Flush() != nil || count == 0 {
			return
		}
	}
}

type loadReading struct {
	at time.Time
	reactor.Stats
}

func (s *server) measureLoad() loadReading { return loadReading{time.Now(), s.data.Stats()} }

func (s *server) describe(before, after loadReading) activity.Server {
	config, elapsed := s.current.Load().config, after.at.Sub(before.at)
	part := func(spent time.Duration) float64 { return min(max(float64(spent)/float64(elapsed+1), 0), 1) }
	pool := func(name string, before, after reactor.MemoryStats) activity.Pool {
		return activity.Pool{Name: name, UsedBytes: after.Used, LimitBytes: after.Limit, Depleted: part(after.Depleted - before.Depleted)}
	}
	described := activity.Server{
		Version: version.String(), Started: started, Backend: config.Backend(), FanIn: config.Proxying() && config.Proxy.FanIn, CPUs: settings.CPUs(),
		Workers: after.Workers, QueuedRequests: after.QueuedRequests, QueueCapacity: config.Reactor.QueuedRequests,
		Pools: []activity.Pool{pool("requests", before.RequestMemory, after.RequestMemory), pool("responses", before.ResponseMemory, after.ResponseMemory)},
	}
	if after.Workers == before.Workers {
		described.WorkersBusy = 1 - part((after.WorkerIdle-before.WorkerIdle)/time.Duration(max(after.Workers, 1)))
	}
	for _, loop := range after.Loops {
		busy := 0.0 // for a loop that has just started
		if was := slices.IndexFunc(before.Loops, func(was reactor.LoopStats) bool { return was.ID == loop.ID && was.Idle <= loop.Idle }); was >= 0 {
			busy = 1 - part(loop.Idle-before.Loops[was].Idle)
		}
		described.LoopsBusy = append(described.LoopsBusy, busy)
	}
	if err := s.ready(); err != nil {
		described.NotReady = err.Error()
	}
	return described
}

func (s *server) serveKick(response http.ResponseWriter, request *http.Request, operator string) {
	// A form on a page cannot send this type.
	if kind, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")); kind != "application/json" {
		http.Error(response, "the Content-Type must be application/json", http.StatusUnsupportedMediaType)
		return
	}
	var kick activity.Kick
	decoder := json.NewDecoder(http.MaxBytesReader(response, request.Body, maxKickBytes))
	decoder.DisallowUnknownFields() // A misspelt field would widen the kick.
	kicked, err := 0, decoder.Decode(&kick)
	if err == nil {
		kicked, err = s.requests.Kick(kick)
	}
	if err != nil {
		http.Error(response, err.Error(), http.StatusBadRequest)
		return
	}
	if !kick.DryRun {
		line := s.logger.Warn().Str("operator", operator).Str("peer", request.RemoteAddr)
		for name, value := range map[string]*string{"principal": kick.Principal, "client_id": kick.ClientID, "address": kick.Address} {
			if value != nil {
				line.Str(name, *value)
			}
		}
		line.Int("connections", kicked).Msg("kicked clients")
	}
	response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(response).Encode(activity.Kicked{Connections: kicked}) // Its caller has left.
}
