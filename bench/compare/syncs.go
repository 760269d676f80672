//go:build linux

package main

import (
	"context"
	"runtime"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
)

// syncsSuite sets the embedded log's default, in which acks=all waits for the disk, beside a Kafka that does the same.
func syncsSuite(ctx context.Context, s *session) error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // as in kafkaSuite
	b := &brokers{session: s, syncs: true, warmUps: maxWarmUps, topRates: make(map[string]float64)}
	defer b.closeKafka()
	durable := newJob("durable", workload.Produce, 64, 100, 1)
	durable.Acks = -1
	return s.run(ctx, harness.Scenario{
		Name: "acks=all with syncs, 64 connections", Contenders: b.both(durable, b.closedLoop(durable)),
		Metrics: []harness.Metric{harness.RequestRate, harness.P50, harness.P90, harness.P99, harness.CPUPerRequest, harness.ServerBusy, harness.Compiling},
		Goals:   []harness.Goal{versus(harness.RequestRate, 2, apacheKafka)},
	})
}
