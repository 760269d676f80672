//go:build linux

package main

import (
	"context"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
)

var (
	transactionsPerCPUSecond = harness.Metric{Key: "transactions_per_cpu_second", Title: "transactions/CPU-s", HigherIsBetter: true}
	transactionRate          = harness.Metric{Key: "transactions_per_second", Title: "transactions/s", HigherIsBetter: true}
)

// smallTransactions commits single records. Kafka holds a batch for 20 ms if the marker of the transaction before it is
// still to be written, so it takes many producers to keep its CPU busy, which is when it is cheapest.
func (b *brokers) smallTransactions() harness.Scenario {
	j := newJob("transactions", workload.Transact, 256, 100, 1)
	j.Acks = -1
	try := func(ctx context.Context, target broker) (harness.Sample, error) {
		sample, err := apply(ctx, j, target, 0)
		if err == nil {
			sample.Values[transactionsPerCPUSecond] = sample.Values[harness.RequestsPerCPUSecond]
			sample.Values[transactionRate] = sample.Values[harness.RequestRate]
		}
		return sample, err
	}
	return harness.Scenario{
		Name: "small transactions, 256 producers", Contenders: b.both(j, try),
		Metrics: []harness.Metric{transactionsPerCPUSecond, transactionRate, harness.P99, harness.ServerBusy, harness.Compiling, harness.GeneratorBusy},
		Goals:   []harness.Goal{versus(transactionsPerCPUSecond, 2, apacheKafka)},
	}
}
