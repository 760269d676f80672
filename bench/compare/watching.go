//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/canned"
	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/load"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/server"
)

const withoutMetrics = headgate + ", no metrics"

// watchingScenarios set the proxy, alone and under headgate top, beside one that counts nothing at all.
func (r relays) watchingScenarios() (scenarios []harness.Scenario) {
	s, bare := r.session, r.headgateWith(withoutMetrics, false, "--metrics-requests=false")
	crowd := produceLoad(1000, canned.SmallRecordBytes)
	for _, config := range []load.Config{produceLoad(64, canned.SmallRecordBytes), crowd} {
		scenarios = append(scenarios, harness.Scenario{
			Name:       fmt.Sprintf("counting, %d connections", config.Connections),
			Contenders: s.inTurns([]side{r.headgateWith(headgate, false), bare}, config, 0), Metrics: costMetrics,
			Goals: []harness.Goal{versus(harness.CPUPerRequest, 1.03, withoutMetrics)},
		})
	}
	// The server reports once a second, which a shorter measurement would miss.
	whole := *s
	whole.duration = s.duration.Truncate(time.Second) + time.Second
	try := whole.exchange(crowd, 0)
	return append(scenarios, harness.Scenario{
		Name:       "counting under top, 1000 connections",
		Contenders: append(s.contenders([]side{r.headgateWith(headgate, false)}, s.underTop(try)), s.contenders([]side{bare}, try)...), Metrics: costMetrics,
		Goals: []harness.Goal{versus(harness.CPUPerRequest, 1.1, withoutMetrics)},
	})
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
