//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/kafka"
)

// On the JVM's one busy CPU its compilers would take many minutes. So they may also use the load's CPU, and their
// time is not charged to Kafka. It is warm when they were nearly idle in the measured time of some turns in a row.
const (
	compilerThreads  = "CompilerThre" // the kernel cuts the names short
	settledCompiling = 3              // percent of a CPU
	notableCompiling = 10
	settledTurns     = 3
	maxWarmUps       = 100 // for each kind of work, in lengths of a measurement
)

// kafka returns the running node.
func (b *brokers) kafka() broker {
	return broker{b.cluster.Bootstrap(), func(rate float64, apply func(meter.Config) (harness.Sample, error)) (harness.Sample, error) {
		config := b.meterConfig(b.cluster.Node(1).PID(), rate)
		config.Compiling = b.compilers.CPUTime
		return apply(config)
	}}
}

func (b *brokers) startKafka(ctx context.Context) (err error) {
	properties := map[string]string{
		// Or deleted topics would fill the disk, and be removed in the middle of some later measurement.
		"log.segment.delete.delay.ms": "100", "log.initial.task.delay.ms": "0",
	}
	if b.syncs {
		properties["log.flush.interval.messages"] = "1" // every topic's flush.messages
	}
	b.cluster, err = kafka.Start(ctx, kafka.Config{Tuned: true, CPUs: b.serverCPUs, Properties: properties})
	if err != nil {
		return err
	}
	b.compilers = process.ThreadsNamed(b.cluster.Node(1).PID(), compilerThreads)
	return b.compilers.Pin(append(process.CPUs(), b.serverCPUs...))
}

func (b *brokers) closeKafka() {
	if b.cluster != nil {
		b.cluster.Close()
	}
}

// tryKafka measures the node, which is warm, and leaves it quiet.
func (b *brokers) tryKafka(ctx context.Context, try brokerTrial) (harness.Sample, error) {
	sample, err := try(ctx, b.kafka())
	if sample.Values[harness.Compiling] > notableCompiling {
		sample.Notes = append(sample.Notes, "its JVM was still compiling, so it can do better than this")
	}
	return sample, errors.Join(err, b.awaitQuietKafka())
}

// topRate starts and warms up Kafka as far as it has yet to be, and returns its closed-loop rate for the job.
func (b *brokers) topRate(ctx context.Context, j job) (rate float64, err error) {
	if rate, known := b.topRates[j.name]; known {
		return rate, nil
	}
	if b.cluster == nil {
		if err := b.startKafka(ctx); err != nil {
			return 0, err
		}
	}
	sample, err := b.warmUpKafka(ctx, b.closedLoop(j))
	if err != nil {
		return 0, err
	}
	b.topRates[j.name] = sample.Values[harness.RequestRate]
	return b.topRates[j.name], nil
}

// warmUpKafka repeats a trial, and returns its last sample. Each turn has a new topic, which keeps the disk from
// filling and warms up that path too.
func (b *brokers) warmUpKafka(ctx context.Context, try brokerTrial) (sample harness.Sample, err error) {
	for settled, deadline := 0, time.Now().Add(time.Duration(b.warmUps)*b.duration); settled < settledTurns && time.Now().Before(deadline); {
		sample, err = try(ctx, b.kafka())
		if err != nil && !errors.Is(err, meter.ErrNothingCompleted) { // a cold JVM may take a whole window
			break
		}
		settled++
		if err != nil || sample.Values[harness.Compiling] > settledCompiling {
			settled = 0
		}
	}
	if err != nil {
		return sample, fmt.Errorf("warming up: %w", err)
	}
	return sample, b.awaitQuietKafka()
}

// awaitQuietKafka lets the JVM finish compiling and deleting, for it shares its CPU with whatever is measured next.
func (b *brokers) awaitQuietKafka() error {
	return awaitQuiet(func() (time.Duration, error) { return process.CPUTime(b.cluster.Node(1).PID()) })
}

func awaitQuiet(cpuTime func() (time.Duration, error)) error {
	const interval, quietShare, maxIntervals = 200 * time.Millisecond, 20, 50
	var before time.Duration
	for range maxIntervals {
		spent, err := cpuTime()
		if err != nil || spent-before < interval/quietShare {
			return err
		}
		before = spent
		time.Sleep(interval)
	}
	return nil
}
