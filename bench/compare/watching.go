//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/server"
)

const (
	withoutMetrics = headgate + ", no metrics"
	watched        = headgate + ", top runs"
)

// watchingScenarios set the proxy, alone and under headgate top, beside one that counts nothing at all.
func (r relays) watchingScenarios() (scenarios []harness.Scenario) {
	s := r.session
	sides := []side{r.headgateWith(headgate, false), r.headgateWith(withoutMetrics, false, "--metrics-requests=false")}
	for _, connections := range []int{64, 1000} {
		try := s.exchange(produceLoad(connections, canned.SmallRecordBytes), 0)
		scenarios = append(scenarios, harness.Scenario{
			Name:       fmt.Sprintf("counting, %d connections", connections),
			Contenders: append(s.contenders(sides, try), s.contenders([]side{r.headgateWith(watched, false)}, s.underTop(try))...),
			Metrics:    costMetrics,
			Goals: []harness.Goal{
				versus(harness.CPUPerRequest, 1.03, withoutMetrics),
				{Metric: harness.CPUPerRequest, Subject: watched, Against: []string{withoutMetrics}, Limit: 1.1},
			},
		})
	}
	return scenarios
}

// underTop takes a trial once top, which runs on the load's CPU, has printed its first window.
func (s *session) underTop(try trial) trial {
	return func(ctx context.Context, target *server.Server) (harness.Sample, error) {
		command := exec.Command(filepath.Join(s.programs, "..", "headgate"), "top", "--json", "--window=1s", "--http="+target.HTTPAddress())
		top, err := process.Start(command, process.CPUs(), filepath.Join(target.Directory, "top.log"))
		if err != nil {
			return harness.Sample{}, err
		}
		defer top.Kill()
		if err := top.Await(ctx, func() error {
			if !strings.HasPrefix(top.Log(), "{") {
				return errors.New("it has printed no window")
			}
			return nil
		}); err != nil {
			return harness.Sample{}, err
		}
		sample, err := try(ctx, target)
		if err == nil && !top.Running() {
			err = top.Explain(errors.New("it ended during the measurement"))
		}
		return sample, err
	}
}
