//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/server"
)

const (
	withoutPolicy = headgate + ", no policy"
	policyRules   = 10_000
)

// policyScenarios set the proxy under a large policy beside itself.
func (r relays) policyScenarios() []harness.Scenario {
	guarded := side{headgate, func(ctx context.Context, target *server.Server) error {
		path := filepath.Join(target.Directory, "policy.yaml")
		if err := os.WriteFile(path, largePolicy(), 0o600); err != nil {
			return err
		}
		return r.headgateWith(headgate, false, "--policy-file="+path).start(ctx, target)
	}}
	s, sides := r.session, []side{guarded, r.headgateWith(withoutPolicy, false)}
	goals := []harness.Goal{versus(harness.CPUPerRequest, 1.1, withoutPolicy)}
	return []harness.Scenario{{
		Name: "a policy, small requests", Contenders: s.inTurns(sides, produceLoad(64, canned.SmallRecordBytes), 0), Metrics: costMetrics, Goals: goals,
	}, {
		Name: "a policy, 256 KiB requests", Contenders: s.inTurns(sides, produceLoad(8, 256<<10), 0), Metrics: costMetrics, Goals: goals,
	}}
}

// largePolicy gives all its rules to the one principal of the load, and quotas that it counts against but does not reach.
func largePolicy() []byte {
	text := []byte("principals:\n  \"User:ANONYMOUS\":\n    quotas: {producer_byte_rate: 1TiB, consumer_byte_rate: 1TiB, request_rate: 100000000, connections: 10000}\n" +
		"    allow:\n      - {topic: \"ben*\", operations: [Read, Write]}\n")
	for rule := 1; rule < policyRules; rule++ {
		text = fmt.Appendf(text, "      - {topic: \"%x%s\", operations: [Read, Write]}\n", rule, [...]string{"", "*"}[rule%2])
	}
	return text
}
