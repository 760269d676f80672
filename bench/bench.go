// Package bench measures any Kafka-protocol cluster, and is what the headgate bench command runs.
//
// A run applies one workload at one or more rates to one or more targets, in interleaved rounds. A target is a
// cluster that is already running, or a Headgate server that is started afresh, as a second process on a temporary
// directory, for each measurement. Any error fails the run, as does a record that does not read back.
//
// A report ends with its conclusions: what Headgate costs beside going direct, which of a sweep's flags to use, or what
// an outage did. They rest on differences within each round, and on one test for noise that allows for their number.
//
// Beside this package stand kafka, which launches real Apache Kafka, compare, which sets Headgate beside its peers,
// and the baselines in servers.
package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/server"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
)

var columns = []harness.Metric{
	harness.RequestRate, harness.RecordRate, harness.ByteRate, harness.P50, harness.P90, harness.P99, harness.P999,
	harness.MaxLatency, harness.CPUPerRequest, harness.Memory, harness.MemoryPerConnection,
}

// Progress says how far a run has come.
type Progress struct {
	Target      string
	Step, Steps int           // measurements, counted from 1
	Elapsed     time.Duration // of this one, with its warm-up
	Requests    int64         // completed in that time
}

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
	var tables []table
	for _, rate := range rates {
		t, err := r.runAt(ctx, rate)
		if err != nil {
			return nil, err
		}
		tables, report.Results = append(tables, t), append(report.Results, t.Result)
	}
	report.Facts = r.facts()
	return &Report{report, config.conclude(tables)}, nil
}

func (r *runner) runAt(ctx context.Context, rate float64) (table, error) {
	scenario, rankBy := harness.Scenario{Name: "Closed loop"}, harness.RequestRate
	if rate > 0 {
		scenario.Name, rankBy = fmt.Sprintf("Open loop at %s requests/s", harness.Number(rate)), harness.P99
	} else if r.config.Workload == string(workload.Consume) {
		rankBy = harness.RecordRate // fetches differ in size
	}
	scenario.Metrics = append([]harness.Metric{rankBy}, slices.DeleteFunc(slices.Clone(columns), func(m harness.Metric) bool { return m == rankBy })...)
	if r.config.Through != "" {
		scenario.Metrics, rankBy = outageColumns, workload.LongestPause
	}
	for _, target := range r.config.Targets {
		scenario.Contenders = append(scenario.Contenders, harness.Contender{
			Name:    target.Name,
			Measure: func(ctx context.Context) (harness.Sample, error) { return r.measure(ctx, target, rate) },
		})
	}
	result, err := harness.Run(ctx, scenario, r.config.Rounds, func(_ int, target string) {
		r.progress.Target, r.progress.Step = target, r.progress.Step+1
	})
	if err != nil {
		return table{}, err
	}
	t := table{result, rate, rankBy}
	t.PoolLatencies()
	if r.config.Through != "" {
		totalOutage(t.Result)
	}
	if len(r.config.Targets) > 1 {
		r.config.rank(&t)
	}
	return t, nil
}

func (r *runner) measure(ctx context.Context, target Target, rate float64) (harness.Sample, error) {
	if !target.own() {
		return r.apply(ctx, target, rate, 0, nil)
	}
	own, err := server.New(r.serverCPUs)
	if err != nil {
		return harness.Sample{}, err
	}
	defer own.Close()
	if target.Upstream != "" {
		if err := own.ReserveBrokerPorts(); err != nil {
			return harness.Sample{}, err
		}
	}
	flags := r.config.outageFlags(target)
	if target.TLS {
		var tlsFlags []string
		if tlsFlags, target.Client.TLS, err = own.Encrypt(); err != nil {
			return harness.Sample{}, err
		}
		flags = append(flags, tlsFlags...)
	}
	start := func(ctx context.Context) error {
		return own.StartHeadgate(ctx, target.Program, target.Upstream, slices.Concat(flags, target.Flags)...)
	}
	if err := start(ctx); err != nil {
		return harness.Sample{}, err
	}
	target.Client.Seeds = []string{own.Address}
	sample, err := r.apply(ctx, target, rate, own.PID(), r.config.Through.cause(own, target.Program, start))
	if err != nil && !own.Running() && r.config.Through == "" {
		err = errors.Join(err, own.Explain(errors.New("ended early")))
	}
	return sample, err
}

// apply has a process id, and a way to cause an outage, only for a server of our own.
func (r *runner) apply(ctx context.Context, target Target, rate float64, pid int, cause func(context.Context) error) (harness.Sample, error) {
	config := meter.Config{WarmUp: r.config.WarmUp, Duration: r.config.Duration, Rate: rate, ServerPID: pid}
	if report := r.config.Progress; report != nil {
		config.Progress = func(elapsed time.Duration, requests int64) {
			progress := r.progress
			progress.Elapsed, progress.Requests = elapsed, requests
			report(progress)
		}
		config.Progress(0, 0)
	}
	run, err := workload.Prepare(ctx, r.config.workload(target.Client), pid)
	if err != nil {
		return harness.Sample{}, err
	}
	r.topics[target.Name] = run.Describe()
	var sample harness.Sample
	if r.config.Through == "" {
		sample, err = run.Measure(ctx, config)
	} else {
		sample, err = run.Endure(ctx, workload.Outage{WarmUp: config.WarmUp, Duration: config.Duration, Rate: rate, Cause: cause, Progress: config.Progress})
	}
	return sample, errors.Join(err, run.Close())
}
