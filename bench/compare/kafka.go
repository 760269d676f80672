//go:build linux

package main

import (
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/server"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
	"github.com/headgate-kafka/headgate/bench/kafka"
)

const apacheKafka = "Apache Kafka " + kafka.Version

var startTime = harness.Metric{Key: "start_ms", Title: "ms from launch to serving"}

// brokers measures the embedded broker and one node of Kafka on the same CPU. Headgate starts
// afresh each time; the JVM stays up, to keep its compiled code.
type brokers struct {
	*session
	cluster   *kafka.Cluster // nil until a scenario needs it
	syncs     bool           // both answer acks=all from the disk; otherwise neither does
	compilers process.Threads
	warmUps   int // the most for each kind of work, in lengths of a measurement
	topRates  map[string]float64
}

// A job is a named workload. The JVM is warmed up once for each.
type job struct {
	name string
	workload.Config
}

func newJob(name string, kind workload.Kind, connections, recordBytes, batchRecords int) job {
	return job{name, workload.Config{
		Kind: kind, Connections: connections, Pipelining: 1, Threads: 1, Partitions: 8, Acks: 1,
		RecordBytes: recordBytes, BatchRecords: batchRecords, StoredBytes: 64 << 20, FetchBytes: 1 << 20,
	}}
}

// kafkaSuite sets the embedded broker beside Apache Kafka, and beside itself at ten times the size.
func kafkaSuite(ctx context.Context, s *session) error {
	// These workloads never wait in a system call, and two threads on the load's one CPU would add to every latency.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	b := &brokers{session: s, warmUps: maxWarmUps, topRates: make(map[string]float64)}
	defer b.closeKafka()
	small := newJob("small", workload.Produce, 64, 100, 1)
	endToEnd := newJob("end to end", workload.EndToEnd, 64, 100, 1)
	bulkIn, bulkOut := newJob("in", workload.Produce, 8, 1000, 256), newJob("out", workload.Consume, 8, 1000, 256)
	bulkMetrics := []harness.Metric{harness.BytesPerCPUSecond, harness.ByteRate, harness.Memory, harness.ServerBusy, harness.Compiling, harness.GeneratorBusy}
	openMetrics := append(latencyMetrics[:5:5], harness.RequestRate, harness.CPUPerRequest, harness.Compiling)
	against := func(metric harness.Metric, factor float64) []harness.Goal {
		return []harness.Goal{versus(metric, factor, apacheKafka)}
	}
	return s.run(ctx, harness.Scenario{
		Name: "small produce requests, 64 connections", Contenders: b.both(small, b.closedLoop(small)),
		Metrics: []harness.Metric{harness.RequestsPerCPUSecond, harness.RequestRate, harness.Memory, harness.ServerBusy, harness.Compiling, harness.GeneratorBusy},
		Goals:   append(against(harness.RequestsPerCPUSecond, 3.3), against(harness.Memory, 0.1)...),
	}, harness.Scenario{
		Name: "produce latency at half of Kafka's top rate", Contenders: b.both(small, b.halfRate(small)),
		Metrics: openMetrics, Goals: against(harness.P99, 1.0/3), Comparisons: latencyBeside(apacheKafka),
	}, harness.Scenario{
		Name: "end-to-end latency at half of Kafka's top rate", Contenders: b.both(endToEnd, b.halfRate(endToEnd)),
		Metrics: openMetrics, Goals: against(harness.P99, 1.0/3), Comparisons: latencyBeside(apacheKafka),
	}, harness.Scenario{
		Name: "256 KB batches in", Contenders: b.both(bulkIn, b.onTouchedMemory(b.closedLoop(bulkIn))),
		Metrics: bulkMetrics, Goals: against(harness.BytesPerCPUSecond, 1.5),
	}, harness.Scenario{
		Name: "1 MiB fetches out", Contenders: b.both(bulkOut, b.closedLoop(bulkOut)),
		Metrics: bulkMetrics, Goals: against(harness.BytesPerCPUSecond, 1.5),
	}, harness.Scenario{
		Name: "a light client beside 100 MB/s of batches", Contenders: b.both(bulkIn, b.onTouchedMemory(b.lightBeside(bulkIn, 400))),
		Metrics: openMetrics, Goals: against(harness.P99, 1), Comparisons: latencyBeside(apacheKafka),
	}, harness.Scenario{
		Name: "a clean start", Contenders: s.contenders([]side{b.embedded()}, timeStart),
		Metrics: []harness.Metric{startTime}, Goals: []harness.Goal{{Metric: startTime, Subject: headgate, Limit: 100}},
	},
		b.smallTransactions(),
		b.tenTimes("connections", small, func(c *workload.Config) { c.Connections *= 10 }),
		b.tenTimes("partitions", small, func(c *workload.Config) { c.Partitions *= 10 }),
		b.tenTimes("stored data", smallFetches(), func(c *workload.Config) { c.StoredBytes *= 10 }),
		b.generatorCheck(),
	)
}

func smallFetches() job {
	j := newJob("small fetches", workload.Consume, 8, 1000, 8)
	j.FetchBytes = 16 << 10
	return j
}

func timeStart(_ context.Context, target *server.Server) (harness.Sample, error) {
	return harness.Sample{Values: map[harness.Metric]float64{startTime: target.StartTime.Seconds() * 1e3}}, nil
}

// A broker is what a measurement needs of either side.
type broker struct {
	address string
	measure func(rate float64, apply func(meter.Config) (harness.Sample, error)) (harness.Sample, error)
}

type brokerTrial func(context.Context, broker) (harness.Sample, error)

func (b *brokers) embedded() side {
	return side{headgate, func(ctx context.Context, target *server.Server) error {
		if b.syncs {
			return b.startHeadgate(ctx, target, "")
		}
		return b.startHeadgate(ctx, target, "", "--fsync=never")
	}}
}

func (b *brokers) onHeadgate(name string, try brokerTrial) harness.Contender {
	return b.contenders([]side{{name, b.embedded().start}}, func(ctx context.Context, target *server.Server) (harness.Sample, error) {
		return try(ctx, broker{target.Address, func(rate float64, apply func(meter.Config) (harness.Sample, error)) (harness.Sample, error) {
			return b.measure(ctx, target, rate, apply)
		}})
	})[0]
}

func (b *brokers) onKafka(name string, j job, try brokerTrial) harness.Contender {
	warm := false
	return harness.Contender{Name: name, Measure: func(ctx context.Context) (harness.Sample, error) {
		if _, err := b.topRate(ctx, j); err != nil {
			return harness.Sample{}, err
		}
		if !warm { // a paced load takes paths that a closed loop does not
			if _, err := b.warmUpKafka(ctx, try); err != nil {
				return harness.Sample{}, err
			}
			warm = true
		}
		return b.tryKafka(ctx, try)
	}}
}

func (b *brokers) both(j job, try brokerTrial) []harness.Contender {
	return []harness.Contender{b.onHeadgate(headgate, try), b.onKafka(apacheKafka, j, try)}
}

func prepare(ctx context.Context, j job, target broker) (*workload.Run, error) {
	j.Client.Seeds = []string{target.address}
	return workload.Prepare(ctx, j.Config, 0)
}

func apply(ctx context.Context, j job, target broker, rate float64) (harness.Sample, error) {
	run, err := prepare(ctx, j, target)
	if err != nil {
		return harness.Sample{}, err
	}
	sample, err := target.measure(rate, func(config meter.Config) (harness.Sample, error) { return run.Measure(ctx, config) })
	return sample, errors.Join(err, run.Close())
}

func (b *brokers) closedLoop(j job) brokerTrial {
	return func(ctx context.Context, target broker) (harness.Sample, error) { return apply(ctx, j, target, 0) }
}

func (b *brokers) onTouchedMemory(try brokerTrial) brokerTrial {
	return func(ctx context.Context, target broker) (harness.Sample, error) {
		if err := touchFreeMemory(b.warmUp + b.duration); err != nil {
			return harness.Sample{}, err
		}
		return try(ctx, target)
	}
}

func (b *brokers) halfRate(j job) brokerTrial {
	return func(ctx context.Context, target broker) (harness.Sample, error) {
		top, err := b.topRate(ctx, j)
		if err != nil {
			return harness.Sample{}, err
		}
		return apply(ctx, j, target, top/2)
	}
}

func (b *brokers) lightBeside(bulk job, bulkRate float64) brokerTrial {
	const lightRate = 1000
	light := newJob("light", workload.Produce, 1, 100, 1)
	light.Partitions = 1
	return func(ctx context.Context, target broker) (sample harness.Sample, err error) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // so that the kernel can put the light loop ahead of the bulk one
		var runs [2]*workload.Run
		for index, j := range []job{bulk, light} {
			runs[index], err = prepare(ctx, j, target)
			if err != nil {
				return sample, err
			}
			defer func() { err = errors.Join(err, runs[index].Close()) }()
		}
		// The bulk stream runs on a little, so that reading it back does not start inside the light one's window.
		bulkConfig := b.meterConfig(0, bulkRate)
		bulkConfig.Duration += 200 * time.Millisecond
		return alongside(
			func() (harness.Sample, error) { return runs[0].Measure(ctx, bulkConfig) },
			func() (harness.Sample, error) {
				return target.measure(lightRate, func(config meter.Config) (harness.Sample, error) { return runs[1].Measure(ctx, config) })
			})
	}
}

func (b *brokers) tenTimes(what string, base job, grow func(*workload.Config)) harness.Scenario {
	grown, name := base, headgate+", ten times"
	grow(&grown.Config)
	return harness.Scenario{
		Name: "ten times the " + what, Metrics: costMetrics,
		Contenders: []harness.Contender{b.onHeadgate(headgate, b.closedLoop(base)), b.onHeadgate(name, b.closedLoop(grown))},
		Goals:      []harness.Goal{{Metric: harness.CPUPerRequest, Subject: name, Against: []string{headgate}, Limit: 1.3}},
	}
}
