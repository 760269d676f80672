//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/server"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
)

const (
	direct       = "Direct"
	withoutFanIn = headgate + ", no fan-in"
	lingering    = headgate + ", 2 ms linger"

	fleetSize = 1000
)

// fleets measures many small producers before real Kafka clusters. Every process may use the same two CPUs.
type fleets struct {
	*session
	cpus     []int
	upstream *upstreamCluster // nil until a scenario needs one
}

// A way is how the producers reach the cluster. Its start is nil for going direct.
type way struct {
	name  string
	start func(ctx context.Context, target *server.Server, load *workload.Config) error
}

func fanInSuite(ctx context.Context, s *session) (err error) {
	loadCPUs := process.CPUs()
	f := &fleets{session: s, cpus: slices.Concat(s.serverCPUs, loadCPUs)}
	if err := process.PinSelf(f.cpus); err != nil {
		return err
	}
	defer func() {
		f.upstream.close()
		err = errors.Join(err, process.PinSelf(loadCPUs))
	}()

	idempotent := func(load workload.Config) workload.Config { load.Idempotent = true; return load }
	lone, large, visitors := fleet(1, 1), fleet(8, 1), fleet(8, 1)
	lone.Connections = 1
	large.Connections, large.RecordBytes, large.BatchRecords = 8, 1000, 256
	visitors.Kind = workload.ShortLived

	paced := f.scenario("plain, at 10,000 a second", fleet(8, 1), 10000, f.fanIn(), f.proxy(lingering, "--fan-in", "--fan-in-linger=2ms"), way{name: direct})
	paced.Goals = []harness.Goal{
		versus(brokerCPU, 0.6, direct), {Metric: brokerCPU, Subject: lingering, Against: []string{direct}, Limit: 0.25}, versus(brokerConnections, 0.02, direct),
	}
	shortLived := f.scenario("connect, send one record, leave", visitors, 0, f.fanIn(), way{name: direct})
	shortLived.Metrics = append(shortLived.Metrics, newConnections)
	shortLived.Goals = []harness.Goal{
		versus(harness.RecordRate, 1.5, direct), versus(brokerCPU, 0.2, direct), {Metric: newConnections, Subject: headgate, Limit: 0},
	}
	ownCost := f.scenario("the relay's own CPU", fleet(8, 1), 0, f.fanIn(), f.haproxy())
	ownCost.Goals = []harness.Goal{versus(harness.CPUPerRequest, 0.65, haproxy)}

	// Those of one replica come first, so that each cluster is started once.
	return s.run(ctx,
		f.gains("plain, 1 partition", fleet(1, 1), 2, 0.1, 0.02),
		f.gains("plain, 8 partitions", fleet(8, 1), 2, 0.1, 0.02),
		f.gains("plain, 64 partitions", fleet(64, 1), 2, 0.1, 0.02),
		f.gains("idempotent, 64 partitions", idempotent(fleet(64, 1)), 1.25, 0.4, 0.1),
		paced, shortLived, ownCost,
		f.harmless("a lone producer", lone),
		f.harmless("idempotent, 1 partition", idempotent(fleet(1, 1))),
		f.harmless("256 KB batches", large),
		f.gains("plain, 8 partitions, three replicas", fleet(8, 3), 1.8, 0.2, 0.02),
		f.harmless("idempotent, 8 partitions, three replicas", idempotent(fleet(8, 3))),
	)
}

func fleet(partitions, replicas int) workload.Config {
	load := newJob("", workload.Produce, fleetSize, 100, 1).Config
	load.Acks, load.Partitions, load.ReplicationFactor = -1, partitions, replicas
	load.Threads = 2 // One would be the limit, and leave part of the other CPU idle.
	return load
}

// gains sets fan-in beside going direct.
func (f *fleets) gains(name string, load workload.Config, rate, cpu, connections float64) harness.Scenario {
	scenario := f.scenario(name, load, 0, f.fanIn(), way{name: direct})
	scenario.Goals = []harness.Goal{versus(harness.RecordRate, rate, direct), versus(brokerCPU, cpu, direct), versus(brokerConnections, connections, direct)}
	return scenario
}

// harmless sets it beside the plain proxy, for a load that it cannot help.
func (f *fleets) harmless(name string, load workload.Config) harness.Scenario {
	scenario := f.scenario(name, load, 0, f.fanIn(), f.proxy(withoutFanIn))
	scenario.Goals = []harness.Goal{versus(harness.RecordRate, 0.9, withoutFanIn), versus(harness.P50, 1.1, withoutFanIn)}
	return scenario
}

func (f *fleets) scenario(name string, load workload.Config, rate float64, ways ...way) harness.Scenario {
	scenario := harness.Scenario{Name: name, Metrics: []harness.Metric{
		harness.RecordRate, brokerCPU, brokerConnections, harness.P50, harness.P99, harness.CPUPerRequest, harness.Compiling,
	}}
	for _, each := range ways {
		warm := false
		scenario.Contenders = append(scenario.Contenders, harness.Contender{Name: each.name, Measure: func(ctx context.Context) (harness.Sample, error) {
			try := func() (harness.Sample, error) { return f.measureWay(ctx, each, load, rate) }
			if err := f.provide(ctx, load.ReplicationFactor); err != nil {
				return harness.Sample{}, err
			}
			if !warm { // Each way takes other paths through the brokers.
				warm = true
				if err := f.warmUpBrokers(try); err != nil {
					return harness.Sample{}, err
				}
			}
			return try()
		}})
	}
	return scenario
}

func (f *fleets) fanIn() way { return f.proxy(headgate, "--fan-in") }

func (f *fleets) proxy(name string, flags ...string) way {
	return way{name, func(ctx context.Context, target *server.Server, load *workload.Config) error {
		ports := "--broker-port-map="
		for _, node := range f.upstream.Nodes() {
			port, err := freePort()
			if err != nil {
				return err
			}
			ports += fmt.Sprintf("%d=%d,", node.ID, port)
		}
		load.Client.Seeds = []string{target.Address}
		return f.startHeadgate(ctx, target, f.upstream.Bootstrap(), append(flags, ports[:len(ports)-1])...)
	}}
}

// haproxy cannot rewrite the broker's address, so the producers are told to dial it.
func (f *fleets) haproxy() way {
	return way{haproxy, func(ctx context.Context, target *server.Server, load *workload.Config) error {
		load.Relay = target.Address
		return relays{session: f.session, backEnd: f.upstream.Bootstrap()}.haproxy(haproxy, "", false).start(ctx, target)
	}}
}

// fleetWarmUp gives a pool the time to grow. It does that under load, while other ways have their connections before.
func fleetWarmUp(load workload.Config, usual time.Duration) time.Duration {
	if load.Idempotent && load.Partitions == 1 { // It needs a link for each producer.
		return 10 * usual
	}
	return 2 * usual
}

func (f *fleets) measureWay(ctx context.Context, w way, load workload.Config, rate float64) (sample harness.Sample, err error) {
	load.Client.Seeds = f.upstream.Addresses("PLAINTEXT")
	target, err := server.New(f.cpus)
	if err != nil {
		return sample, err
	}
	defer target.Close()
	if w.start != nil {
		if err := w.start(ctx, target, &load); err != nil {
			return sample, err
		}
	}
	if load.BatchRecords > 1 {
		if err := touchFreeMemory(f.warmUp + f.duration); err != nil {
			return sample, err
		}
	}
	run, err := workload.Prepare(ctx, load, 0)
	if err != nil {
		return sample, err
	}
	apply := f.upstream.metered(func(config meter.Config) (harness.Sample, error) {
		config.WarmUp = fleetWarmUp(load, config.WarmUp)
		return run.Measure(ctx, config)
	})
	if w.start == nil {
		sample, err = apply(f.meterConfig(0, rate))
	} else {
		sample, err = f.measure(ctx, target, rate, apply)
	}
	if err == nil && w.start == nil && load.Kind == workload.ShortLived && sample.Values[newConnections] == 0 {
		err = errors.New("no new connection to the broker was seen even when going direct, so their count proves nothing")
	}
	return sample, errors.Join(err, run.Close(), f.upstream.awaitQuiet())
}
