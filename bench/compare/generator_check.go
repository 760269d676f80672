//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
	"github.com/headgate-kafka/headgate/bench/kafka"
)

var performanceReport = regexp.MustCompile(`records sent, ([0-9.]+) records/sec.* 99th`)

// generatorCheck gives Kafka the same stream from our generator and from Kafka's own tool. If the generator did
// Kafka an injustice, Kafka would do less for each CPU-second under it.
func (b *brokers) generatorCheck() harness.Scenario {
	j := newJob("like Java's producer", workload.Produce, 1, 1000, 16)
	j.Pipelining, j.Partitions = 5, 1
	return harness.Scenario{
		Name:    "our generator beside ProducerPerformance, both on Kafka",
		Metrics: []harness.Metric{harness.BytesPerCPUSecond, harness.RecordRate},
		Contenders: []harness.Contender{
			b.onKafka("our generator", j, b.closedLoop(j)),
			b.onKafka("ProducerPerformance", j, func(ctx context.Context, target broker) (harness.Sample, error) {
				return b.producerPerformance(ctx, j, target)
			}),
		},
	}
}

func (b *brokers) producerPerformance(ctx context.Context, j job, target broker) (harness.Sample, error) {
	records := int(2*b.topRates[j.name]*b.duration.Seconds()) * j.BatchRecords // longer, as its own JVM starts cold
	pid := b.cluster.Node(1).PID()
	compiledBefore := b.compilers.CPUTime()
	before, err := process.CPUTime(pid)
	if err != nil {
		return harness.Sample{}, err
	}
	output, err := kafka.Run(ctx, kafka.ProducerPerformance, "--bootstrap-server", target.address, "--topic", "performance",
		"--num-records", strconv.Itoa(records), "--record-size", strconv.Itoa(j.RecordBytes), "--throughput", "-1",
		"--command-property", "acks=1", "enable.idempotence=false")
	if err != nil {
		return harness.Sample{}, err
	}
	after, err := process.CPUTime(pid)
	compiling := b.compilers.CPUTime() - compiledBefore
	match := performanceReport.FindStringSubmatch(output)
	if err != nil || match == nil {
		return harness.Sample{}, errors.Join(err, fmt.Errorf("no result from ProducerPerformance: %s", output))
	}
	rate, err := strconv.ParseFloat(match[1], 64)
	return harness.Sample{Values: map[harness.Metric]float64{
		harness.RecordRate:        rate,
		harness.BytesPerCPUSecond: float64(records*j.RecordBytes) / 1e6 / (after - before - compiling).Seconds(),
	}}, err
}
