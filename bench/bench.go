// Package bench measures any Kafka-protocol cluster, and is what the headgate bench command runs.
//
// A run applies one workload at one or more rates to one or more targets, in interleaved rounds. A target is a
// cluster that is already running, or a Headgate server that is started afresh, as a second process on a temporary
// directory, for each measurement. Any error fails the run, as does a record that does not read back.
//
// Beside this package stand kafka, which launches real Apache Kafka, compare, which sets Headgate beside its peers,
// and the baselines in servers.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/server"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
	"github.com/headgate-kafka/headgate/wire/client"
)

var columns = []harness.Metric{
	harness.RequestRate, harness.RecordRate, harness.ByteRate, harness.P50, harness.P99, harness.P999, harness.MaxLatency,
	harness.CPUPerRequest, harness.Memory, harness.MemoryPerConnection,
}

// Progress says how far a run has come.
type Progress struct {
	Target      string
	Step, Steps int           // measurements, counted from 1
	Elapsed     time.Duration // of this one, with its warm-up
	Requests    int64         // completed in that time
}

// A Report is the outcome of a run.
type Report struct{ report harness.Report }

// WriteText writes the conditions and a table for each rate, as Markdown that also reads well on a terminal.
func (r *Report) WriteText(output io.Writer) error {
	_, err := io.WriteString(output, r.report.Markdown())
	return err
}

// WriteJSON writes the report with every round's values and the latency distributions.
func (r *Report) WriteJSON(output io.Writer) error { return r.report.WriteJSON(output) }

// WriteHTML writes one self-contained page with latency by percentile and latency against load.
func (r *Report) WriteHTML(output io.Writer) error { return r.report.WriteHTML(output) }

type runner struct {
	config     Config
	serverCPUs []int
	progress   Progress
	topics     map[string]string // what each target made of the topic
}

// Run measures what the config describes. However it ends, it stops the servers that it started and removes the
// topics that it created.
func Run(ctx context.Context, config Config) (*Report, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	r := &runner{config: config, topics: make(map[string]string)}
	r.progress.Steps = len(config.Rates) * config.Rounds * len(config.Targets)
	if cpus := process.CPUs(); config.Pin && len(cpus) > 1 && slices.ContainsFunc(config.Targets, Target.own) {
		r.serverCPUs = cpus[:len(cpus)/2]
		if err := process.PinSelf(cpus[len(cpus)/2:]); err != nil {
			return nil, err
		}
		// The runtime would take a second to follow by itself. Threads that share a CPU add to latency.
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), len(cpus)-len(r.serverCPUs))))
		defer func() { _ = process.PinSelf(cpus) }() // they were allowed a moment ago
	}
	report := harness.Report{Title: "headgate bench: " + config.Workload}
	// Rising, with the closed loop last, as the chart of latency against load draws them.
	rates := slices.Sorted(slices.Values(config.Rates))
	if rates[0] == 0 {
		rates = append(rates[1:], 0)
	}
	for _, rate := range rates {
		result, err := r.runAt(ctx, rate)
		if err != nil {
			return nil, err
		}
		report.Results = append(report.Results, result)
	}
	report.Facts = r.facts()
	return &Report{report}, nil
}

func (r *runner) runAt(ctx context.Context, rate float64) (harness.Result, error) {
	scenario, rankBy := harness.Scenario{Name: "Closed loop"}, harness.RequestRate
	if rate > 0 {
		scenario.Name, rankBy = fmt.Sprintf("Open loop at %s requests/s", harness.Number(rate)), harness.P99
	} else if r.config.Workload == string(workload.Consume) {
		rankBy = harness.RecordRate // fetches differ in size
	}
	scenario.Metrics = append([]harness.Metric{rankBy}, slices.DeleteFunc(slices.Clone(columns), func(m harness.Metric) bool { return m == rankBy })...)
	for _, target := range r.config.Targets {
		scenario.Contenders = append(scenario.Contenders, harness.Contender{
			Name:    target.Name,
			Measure: func(ctx context.Context) (harness.Sample, error) { return r.measure(ctx, target, rate) },
		})
	}
	result, err := harness.Run(ctx, scenario, r.config.Rounds, func(_ int, target string) {
		r.progress.Target, r.progress.Step = target, r.progress.Step+1
	})
	result.PoolLatencies()
	if err == nil && len(r.config.Targets) > 1 {
		result.Rank(rankBy)
	}
	return result, err
}

func (r *runner) measure(ctx context.Context, target Target, rate float64) (harness.Sample, error) {
	if !target.own() {
		return r.apply(ctx, target.Name, target.Client, rate, 0)
	}
	own, err := server.New(r.serverCPUs)
	if err != nil {
		return harness.Sample{}, err
	}
	defer own.Close()
	if err := own.StartHeadgate(ctx, target.Program, target.Upstream, target.Flags...); err != nil {
		return harness.Sample{}, err
	}
	target.Client.Seeds = []string{own.Address}
	sample, err := r.apply(ctx, target.Name, target.Client, rate, own.PID())
	if err != nil && !own.Running() {
		err = errors.Join(err, own.Explain(errors.New("ended early")))
	}
	return sample, err
}

func (r *runner) apply(ctx context.Context, name string, cluster client.Config, rate float64, pid int) (harness.Sample, error) {
	config := meter.Config{WarmUp: r.config.WarmUp, Duration: r.config.Duration, Rate: rate, ServerPID: pid}
	if report := r.config.Progress; report != nil {
		config.Progress = func(elapsed time.Duration, requests int64) {
			progress := r.progress
			progress.Elapsed, progress.Requests = elapsed, requests
			report(progress)
		}
		config.Progress(0, 0)
	}
	run, err := workload.Prepare(ctx, r.config.workload(cluster), pid)
	if err != nil {
		return harness.Sample{}, err
	}
	r.topics[name] = run.Describe()
	sample, err := run.Measure(ctx, config)
	return sample, errors.Join(err, run.Close())
}
