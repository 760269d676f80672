//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
)

const franzGo = "franz-go"

// These are the producer's own costs, not the broker's.
var (
	recordsPerCPUSecond  = harness.Metric{Key: "records_per_cpu_second", Title: "records/CPU-s", HigherIsBetter: true}
	allocationsPerRecord = harness.Metric{Key: "allocations_per_record", Title: "allocations/record"}
)

// producerSuite sets our producer beside franz-go, each before a fresh embedded broker that does not wait for its disk.
func producerSuite(ctx context.Context, s *session) error {
	scenario := func(name string, metrics []harness.Metric, flags ...string) harness.Scenario {
		result := harness.Scenario{Name: name, Metrics: metrics, Goals: []harness.Goal{versus(metrics[0], 1, franzGo)}}
		for _, library := range []string{headgate, franzGo} {
			result.Contenders = append(result.Contenders, harness.Contender{Name: library, Measure: func(ctx context.Context) (harness.Sample, error) {
				return s.measureProducer(ctx, library, metrics, flags)
			}})
		}
		return result
	}
	return s.run(ctx,
		scenario("asynchronous sends of 100 bytes", []harness.Metric{recordsPerCPUSecond, harness.RecordRate, allocationsPerRecord}),
		scenario("synchronous sends of 100 bytes",
			[]harness.Metric{harness.P99, harness.P50, harness.P90, harness.P999, recordsPerCPUSecond, allocationsPerRecord}, "-sync"),
	)
}

// measureProducer runs one library on the load's CPU, which it inherits from this process.
func (s *session) measureProducer(ctx context.Context, library string, metrics []harness.Metric, flags []string) (harness.Sample, error) {
	sample := harness.Sample{Values: map[harness.Metric]float64{}}
	broker, err := s.startEmbedded(ctx, "--fsync", "never", "--num-partitions", "6")
	if err != nil {
		return sample, err
	}
	defer broker.Close()
	command := exec.CommandContext(ctx, s.program("producer"), slices.Concat(flags, []string{
		"-broker", broker.Address, "-library", strings.ToLower(library), "-warm-up", s.warmUp.String(), "-duration", s.duration.String(),
	})...)
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		return sample, broker.Explain(fmt.Errorf("%s: %w: %s", library, err, complaints.Bytes()))
	}
	var figures map[string]float64
	if err := json.Unmarshal(output, &figures); err != nil {
		return sample, err
	}
	for _, metric := range metrics {
		value, found := figures[metric.Key]
		if !found {
			return sample, fmt.Errorf("%s reported no %s", library, metric.Key)
		}
		sample.Values[metric] = value
	}
	return sample, nil
}
