//go:build linux

package main

import (
	"slices"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
)

// second names the other side of an A/B run: Headgate with another binary, or with more flags.
const second = headgate + " B"

func (o options) hasSecond() bool { return o.secondBinary != "" || len(o.secondFlags) > 0 }

// withSecond repeats Headgate's contender under the other name, by which ourSide knows it. The two are compared in
// the scenario's first metric, in CPU and in the median. The goals go, so that this question alone ends the run.
func withSecond(scenario harness.Scenario) harness.Scenario {
	first := slices.IndexFunc(scenario.Contenders, func(c harness.Contender) bool { return c.Name == headgate })
	if first < 0 {
		return scenario
	}
	twin := scenario.Contenders[first]
	twin.Name = second
	scenario.Contenders = slices.Insert(slices.Clone(scenario.Contenders), first+1, twin)
	scenario.Goals, scenario.Comparisons = nil, nil
	for index, metric := range scenario.Metrics {
		if index == 0 || metric == harness.CPUPerRequest || metric == harness.P50 {
			scenario.Comparisons = append(scenario.Comparisons, harness.Comparison{Metric: metric, Subject: second, Against: []string{headgate}})
		}
	}
	return scenario
}

// ourSide returns the program and the extra flags for the Headgate that is being measured.
func (s *session) ourSide(usual string) (program string, flags []string) {
	if s.contender != second {
		return usual, s.serverFlags
	}
	if s.secondBinary != "" {
		usual = s.secondBinary
	}
	return usual, slices.Concat(s.serverFlags, s.secondFlags)
}
