//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/load"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/server"
)

var (
	visitRate          = harness.Metric{Key: "connections_per_second", Title: "connections/s", HigherIsBetter: true}
	visitsPerCPUSecond = harness.Metric{Key: "connections_per_cpu_second", Title: "connections/CPU-s", HigherIsBetter: true}
)

// proxySuite sets the real binary, metrics on, beside plain TCP relays. All stand before one back end.
func proxySuite(ctx context.Context, s *session) error {
	backEnd, err := server.New(s.backEndCPUs)
	if err != nil {
		return err
	}
	defer backEnd.Close()
	if err := backEnd.StartBaseline(ctx, s.program("backend")); err != nil {
		return err
	}
	r := relays{session: s, backEnd: backEnd.Address}
	r.certificate, err = newCertificate(backEnd.Directory)
	if err != nil {
		return err
	}
	return s.run(ctx, slices.Concat(r.plaintextScenarios(), r.tlsScenarios(), r.policyScenarios(), r.watchingScenarios())...)
}

func (r relays) plaintextScenarios() []harness.Scenario {
	s, sides := r.session, []side{r.headgate(false), r.haproxy(haproxy, "", false), r.haproxy(splicingHAProxy, splicing, false), r.nginx()}
	against := func(metric harness.Metric, factor float64) []harness.Goal {
		return []harness.Goal{versus(metric, factor, haproxy, splicingHAProxy)}
	}
	bulkMetrics := slices.Insert(slices.Clone(costMetrics), 2, harness.ByteRate)
	small, withFloor := produceLoad(64, canned.SmallRecordBytes), append(slices.Clone(sides), r.bare())
	return []harness.Scenario{r.loneRequest(), {
		Name: "small requests, 64 connections", Contenders: s.inTurns(withFloor, small, 0),
		Metrics: costMetrics, Goals: against(harness.CPUPerRequest, 0.85),
	}, {
		Name: "small requests, 1,000 connections", Contenders: s.inTurns(withFloor, produceLoad(1000, canned.SmallRecordBytes), 0),
		Metrics: costMetrics, Goals: against(harness.CPUPerRequest, 0.8),
	}, {
		Name: "256 KiB requests, 8 connections", Contenders: s.inTurns(sides, produceLoad(8, 256<<10), 0),
		Metrics: bulkMetrics, Goals: against(harness.CPUPerRequest, 0.95),
	}, {
		Name: "1 MiB requests, 8 connections", Contenders: s.inTurns(sides, produceLoad(8, 1<<20), 0),
		Metrics: bulkMetrics, Goals: against(harness.CPUPerRequest, 0.95),
	}, {
		Name: "1 MiB fetches, 8 connections", Contenders: s.inTurns(sides, fetchLoad(8), 0),
		Metrics: bulkMetrics, Goals: against(harness.CPUPerRequest, 0.8),
	}, {
		Name: "latency at 10,000 requests/s", Contenders: s.inTurns(sides, small, 10000),
		Metrics: latencyMetrics, Goals: against(harness.P99, 1.1), Comparisons: latencyBeside(haproxy, splicingHAProxy),
	}, {
		Name:       "a light client beside 250 MiB/s of fetches",
		Contenders: s.contenders(sides[:3], s.beside(fetchLoad(2), 250, s.exchange(produceLoad(1, canned.SmallRecordBytes), 1000))),
		Metrics:    latencyMetrics[:5], Goals: against(harness.P99, 1), Comparisons: latencyBeside(haproxy, splicingHAProxy),
	}, {
		Name: "5,000 idle clients", Contenders: s.contenders(sides, idleMemory(produceLoad(5000, canned.SmallRecordBytes))),
		Metrics: []harness.Metric{harness.MemoryPerConnection, harness.Memory},
		Goals:   []harness.Goal{{Metric: harness.MemoryPerConnection, Subject: headgate, Limit: 2}},
	}}
}

// loneRequest has one request in flight, so that every relay sleeps before each frame unless it polls.
func (r relays) loneRequest() harness.Scenario {
	sides := []side{
		r.headgate(false), r.headgateWith(busyPolling, false, "--busy-poll=100us"),
		r.haproxy(haproxy, "", false), r.haproxy(splicingHAProxy, splicing, false), r.bare(), {name: direct},
	}
	lone, peers := produceLoad(1, canned.SmallRecordBytes), []string{haproxy, splicingHAProxy}
	lone.Address = r.backEnd
	return harness.Scenario{
		Name: "a lone small request", Contenders: r.session.inTurns(sides, lone, 0), Baseline: direct,
		Metrics: []harness.Metric{harness.AddedLatency, harness.CPUPerRequest, harness.P50, harness.P90, harness.P99, harness.WakeUps, harness.Allocations},
		Goals: []harness.Goal{
			versus(harness.AddedLatency, 0.95, peers...), {Metric: harness.AddedLatency, Subject: busyPolling, Against: peers, Limit: 0.6},
			versus(harness.CPUPerRequest, 0.95, peers...),
		},
	}
}

// visits counts new connections. A handshake costs the generator about as much as the server, so the rate for each
// second of the server's CPU stands beside the plain rate.
func (s *session) visits(config load.Config) trial {
	return func(ctx context.Context, target *server.Server) (harness.Sample, error) {
		config.Address = target.Address
		return s.measure(ctx, target, 0, func(window meter.Config) (harness.Sample, error) {
			sample, err := load.Visit(ctx, config, window)
			if err == nil {
				sample.Values[visitRate], sample.Values[visitsPerCPUSecond] = sample.Values[harness.RequestRate], sample.Values[harness.RequestsPerCPUSecond]
			}
			return sample, err
		})
	}
}

func (r relays) tlsScenarios() []harness.Scenario {
	s, sides := r.session, []side{r.headgate(true), r.haproxy(haproxy, "", true)}
	secured := func(connections int) load.Config {
		config := produceLoad(connections, canned.SmallRecordBytes)
		config.TLS = &tls.Config{RootCAs: r.certificate.roots, ServerName: certificateHost, MinVersion: tls.VersionTLS13}
		config.TLS.CurvePreferences = []tls.CurveID{tls.X25519} // or only one side might pay for a post-quantum exchange
		return config
	}
	return []harness.Scenario{{
		Name: "TLS, small requests, 64 connections", Contenders: s.inTurns(sides, secured(64), 0),
		Metrics: costMetrics, Goals: []harness.Goal{versus(harness.CPUPerRequest, 1.2, haproxy)},
	}, {
		Name: "TLS, new connections", Contenders: s.contenders(sides, s.visits(secured(16))),
		Metrics: []harness.Metric{visitRate, visitsPerCPUSecond, harness.P50, harness.P90, harness.P99, harness.ServerBusy, harness.GeneratorBusy},
		Goals:   []harness.Goal{versus(visitRate, 1, haproxy), versus(visitsPerCPUSecond, 1, haproxy)},
	}, {
		Name: "TLS, 1,000 idle clients", Contenders: s.contenders(sides, idleMemory(secured(1000))),
		Metrics: []harness.Metric{harness.MemoryPerConnection, harness.Memory},
	}}
}

// beside takes a trial while another load runs at a fixed rate, so that every side carries the same.
func (s *session) beside(config load.Config, rate float64, light trial) trial {
	return func(ctx context.Context, target *server.Server) (harness.Sample, error) {
		generator, err := open(ctx, target, config)
		if err != nil {
			return harness.Sample{}, err
		}
		defer generator.Close()
		return alongside(
			func() (harness.Sample, error) { return generator.Run(ctx, s.meterConfig(0, rate)) },
			func() (harness.Sample, error) { return light(ctx, target) })
	}
}

// alongside runs both loads at once and returns the light one's sample.
func alongside(bulk, light func() (harness.Sample, error)) (harness.Sample, error) {
	var bulkSample harness.Sample
	done := make(chan error)
	go func() {
		var err error
		bulkSample, err = bulk()
		done <- err
	}()
	sample, err := light()
	err = errors.Join(err, <-done)
	if slices.Contains(bulkSample.Notes, meter.FellBehindNote) {
		sample.Notes = append(sample.Notes, "the bulk stream did not reach its rate")
	}
	return sample, err
}
