//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/load"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/server"
)

// The columns of a closed and of an open loop.
var (
	costMetrics = []harness.Metric{
		harness.CPUPerRequest, harness.RequestRate, harness.P50, harness.WakeUps, harness.Allocations, harness.ServerBusy, harness.GeneratorBusy,
	}
	latencyMetrics = []harness.Metric{harness.P50, harness.P90, harness.P99, harness.P999, harness.MaxLatency, harness.CPUPerRequest}
)

// A side is a server that is started afresh for each round.
type side struct {
	name  string
	start func(context.Context, *server.Server) error
}

// A trial takes one measurement of a running server.
type trial func(context.Context, *server.Server) (harness.Sample, error)

func (s *session) contenders(sides []side, try trial) []harness.Contender {
	var contenders []harness.Contender
	for _, side := range sides {
		contenders = append(contenders, harness.Contender{Name: side.name, Measure: func(ctx context.Context) (harness.Sample, error) {
			target, err := s.launch(ctx, side.start)
			if err != nil {
				return harness.Sample{}, err
			}
			defer target.Close()
			return try(ctx, target)
		}})
	}
	return contenders
}

func produceLoad(connections, recordBytes int) load.Config {
	return load.Config{Connections: connections, Request: canned.ProduceRequest(recordBytes), ResponseBytes: 4 + len(canned.ProduceResponse())}
}

func fetchLoad(connections int) load.Config {
	return load.Config{Connections: connections, Request: canned.FetchRequest(), ResponseBytes: 4 + len(canned.FetchResponse())}
}

func open(ctx context.Context, target *server.Server, config load.Config) (*load.Generator, error) {
	config.Address = target.Address
	generator, err := load.Open(ctx, config)
	if err != nil {
		return nil, target.Explain(fmt.Errorf("on connecting: %w", err))
	}
	return generator, nil
}

// exchange applies the raw generator's load. A rate of zero is a closed loop.
func (s *session) exchange(config load.Config, rate float64) trial {
	return func(ctx context.Context, target *server.Server) (harness.Sample, error) {
		generator, err := open(ctx, target, config)
		if err != nil {
			return harness.Sample{}, err
		}
		defer generator.Close()
		return s.measure(ctx, target, rate, func(config meter.Config) (harness.Sample, error) { return generator.Run(ctx, config) })
	}
}

// idleMemory measures how much the server's resident set grows for each connection that has made one exchange and
// then sits still. A few come first, so that what is paid only once is not spread over the rest.
func idleMemory(config load.Config) trial {
	const firstConnections = 16
	return func(ctx context.Context, target *server.Server) (harness.Sample, error) {
		var resident [2]int64
		for step, connections := range []int{firstConnections, config.Connections} {
			batch := config
			batch.Connections = connections
			generator, err := open(ctx, target, batch)
			if err != nil {
				return harness.Sample{}, err
			}
			defer generator.Close()
			resident[step], err = process.ResidentBytes(target.PID())
			if err != nil {
				return harness.Sample{}, err
			}
		}
		return harness.Sample{Values: map[harness.Metric]float64{
			harness.MemoryPerConnection: float64(resident[1]-resident[0]) / 1024 / float64(config.Connections),
			harness.Memory:              float64(resident[1]) / (1 << 20),
		}}, nil
	}
}

// latencyBeside compares Headgate's median and p90 with the best of the peers'.
func latencyBeside(peers ...string) []harness.Comparison {
	return []harness.Comparison{{Metric: harness.P50, Subject: headgate, Against: peers}, {Metric: harness.P90, Subject: headgate, Against: peers}}
}

// versus is the goal that Headgate's metric be within a factor of the best of the peers'.
func versus(metric harness.Metric, factor float64, peers ...string) harness.Goal {
	return harness.Goal{Metric: metric, Subject: headgate, Against: peers, Limit: factor}
}
