//go:build linux

package main

import (
	"context"

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/server"
)

const (
	goroutines = "goroutine per connection"
	netpoll    = "netpoll EventLoop"
	gnet       = "gnet"
	bareLoop   = "bare epoll loop"
)

// reactorSuite sets a trivial handler on our loop, ring and workers beside the same handler on four baselines.
func reactorSuite(ctx context.Context, s *session) error {
	baseline := func(name, program string) side {
		return side{name, func(ctx context.Context, target *server.Server) error {
			return target.StartBaseline(ctx, s.program(program))
		}}
	}
	sides := []side{
		{headgate, func(ctx context.Context, target *server.Server) error {
			program, flags := s.ourSide(s.program("reactor"))
			return target.StartBaseline(ctx, program, flags...)
		}},
		baseline(goroutines, "goroutine"), baseline(netpoll, "netpoll"), baseline(gnet, "gnet"), baseline(bareLoop, "epoll"),
	}
	small := func(connections int, rate float64) []harness.Contender {
		return s.inTurns(sides, produceLoad(connections, canned.SmallRecordBytes), rate)
	}
	// One side at a time, or the generator would need descriptors for all of them.
	crowd := s.contenders(sides, s.exchange(produceLoad(5000, canned.SmallRecordBytes), 0))
	costGoals := []harness.Goal{
		versus(harness.CPUPerRequest, 0.9, goroutines),
		versus(harness.CPUPerRequest, 0.9, netpoll),
		versus(harness.CPUPerRequest, 1, gnet),
		versus(harness.CPUPerRequest, 1.15, bareLoop),
		{Metric: harness.Allocations, Subject: headgate, Limit: 1}, // one per read, and each request is a read
	}
	return s.run(ctx,
		harness.Scenario{Name: "1 connection", Contenders: small(1, 0), Metrics: costMetrics, Goals: []harness.Goal{versus(harness.CPUPerRequest, 1, gnet)}},
		harness.Scenario{Name: "64 connections", Contenders: small(64, 0), Metrics: costMetrics, Goals: costGoals},
		harness.Scenario{Name: "5,000 connections", Contenders: crowd, Metrics: costMetrics, Goals: costGoals},
		harness.Scenario{
			Name: "latency at 20,000 requests/s", Contenders: small(64, 20000), Metrics: latencyMetrics,
			Goals: []harness.Goal{versus(harness.P99, 1, goroutines)}, Comparisons: latencyBeside(goroutines),
		},
	)
}
