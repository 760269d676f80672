//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/server"
)

// headgate names our side in every table.
const headgate = "Headgate"

var notInFileNames = regexp.MustCompile(`[^a-z0-9]+`)

// A session is one run of the command: where things are pinned, and what has been measured.
type session struct {
	options
	programs                string // directory of this program and of those under bench/servers
	serverCPUs, backEndCPUs []int
	report                  harness.Report

	suite, scenario, contender string            // what is being measured
	pace                                         // of that suite
	stands                     map[string]*stand // of this round, by contender
}

func newSession(options options) (*session, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cpus := process.CPUs()
	if len(cpus) < 2 {
		return nil, errors.New("the comparisons need two CPUs: one for the server, one for the load")
	}
	s := &session{options: options, programs: filepath.Dir(self), serverCPUs: cpus[:1], backEndCPUs: cpus[1:2]}
	s.stands = make(map[string]*stand)
	var paces []string
	for _, suite := range s.suites {
		paces = append(paces, suite.name+": "+s.paceOf(suite).String())
	}
	if len(cpus) > 2 {
		s.backEndCPUs = cpus[2:3]
	}
	s.report = harness.Report{Title: "Headgate beside its peers", Facts: []harness.Fact{
		harness.Machine(),
		{Name: "Pinning", Value: fmt.Sprintf("server on CPU %d, load on CPU %d, a proxy's back end on CPU %d", cpus[0], cpus[1], s.backEndCPUs[0])},
		{Name: "Rounds", Value: strings.Join(paces, "; ") + "; medians, with the spread in brackets"},
	}}
	if len(s.serverFlags) > 0 {
		s.report.Facts = append(s.report.Facts, harness.Fact{Name: "Headgate's flags", Value: strings.Join(s.serverFlags, " ")})
	}
	if s.hasSecond() {
		s.report.Facts = append(s.report.Facts, harness.Fact{Name: second, Value: strings.TrimSpace(s.secondBinary + " " + strings.Join(s.secondFlags, " "))})
	}
	// With a second P, a generator that waits in a system call does not hold up the meter.
	runtime.GOMAXPROCS(2)
	return s, process.PinSelf(cpus[1:2])
}

// program returns the path of a main package under bench/servers.
func (s *session) program(name string) string { return filepath.Join(s.programs, name) }

// run measures the scenarios, as far as the flags select them, and prints each one's tables.
func (s *session) run(ctx context.Context, scenarios ...harness.Scenario) error {
	for _, scenario := range scenarios {
		scenario.Contenders = slices.DeleteFunc(slices.Clone(scenario.Contenders), func(contender harness.Contender) bool {
			return !s.sides.MatchString(contender.Name) && contender.Name != scenario.Baseline
		})
		if s.hasSecond() {
			scenario = withSecond(scenario)
		}
		if !s.scenarios.MatchString(scenario.Name) || !slices.ContainsFunc(scenario.Contenders, func(c harness.Contender) bool { return s.sides.MatchString(c.Name) }) {
			continue
		}
		scenario.Name = s.suite + ": " + scenario.Name
		s.scenario = scenario.Name
		fmt.Fprint(os.Stderr, scenario.Name, " ")
		result, err := s.plan(scenario).Run(ctx, scenario)
		fmt.Fprintln(os.Stderr)
		if err != nil {
			return fmt.Errorf("%s: %w", scenario.Name, err)
		}
		s.report.Results = append(s.report.Results, result)
		fmt.Print(result.Markdown())
	}
	return nil
}

func (s *session) plan(scenario harness.Scenario) harness.Plan {
	shown := 0
	plan := harness.Plan{MinRounds: s.rounds, MaxRounds: s.maxRounds, Turns: 1, EndRound: s.endRound, Starting: func(round int, contender string) {
		s.contender = contender
		fmt.Fprint(os.Stderr, strings.Repeat(".", round-shown))
		shown = round
	}}
	if !slices.ContainsFunc(scenario.Contenders, func(c harness.Contender) bool { return !c.StaysUp }) {
		plan.Turns = s.turns()
	}
	return plan
}

// launch starts a server on the server's CPU. The caller closes it.
func (s *session) launch(ctx context.Context, start func(context.Context, *server.Server) error) (*server.Server, error) {
	target, err := server.New(s.serverCPUs)
	if err != nil {
		return nil, err
	}
	if err := start(ctx, target); err != nil {
		target.Close()
		return nil, err
	}
	return target, nil
}

// startEmbedded starts the embedded broker on the server's CPU. The caller closes it.
func (s *session) startEmbedded(ctx context.Context, flags ...string) (*server.Server, error) {
	return s.launch(ctx, func(ctx context.Context, target *server.Server) error {
		return s.startHeadgate(ctx, target, "", flags...)
	})
}

func (s *session) startHeadgate(ctx context.Context, target *server.Server, upstream string, flags ...string) error {
	program, extra := s.ourSide(filepath.Join(s.programs, "..", "headgate"))
	return target.StartHeadgate(ctx, program, upstream, slices.Concat(flags, extra)...)
}

// meterConfig returns the settings for one measurement of a process. A rate of zero is a closed loop.
func (s *session) meterConfig(pid int, rate float64) meter.Config {
	return meter.Config{WarmUp: s.warmUp, Duration: s.duration, Rate: rate, ServerPID: pid}
}

// measure calls apply with the meter's settings for a server, and takes a profile meanwhile if asked to.
func (s *session) measure(ctx context.Context, target *server.Server, rate float64, apply func(meter.Config) (harness.Sample, error)) (harness.Sample, error) {
	config := s.meterConfig(target.PID(), rate)
	if target.Ours() && rate == 0 { // asking stops the server for a moment, which would show in latency
		var err error
		config.Allocations, err = target.CountAllocations(ctx)
		if err != nil {
			return harness.Sample{}, err
		}
	}
	profiled := make(chan error, 1)
	if s.profiles != "" && strings.HasPrefix(s.contender, headgate) {
		path := filepath.Join(s.profiles, notInFileNames.ReplaceAllString(strings.ToLower(s.scenario+" "+s.contender), "-")+".pprof")
		go func() { profiled <- s.profile(ctx, target, path) }()
	} else {
		profiled <- nil
	}
	sample, err := apply(config)
	err = errors.Join(err, <-profiled)
	if err != nil {
		return sample, target.Explain(fmt.Errorf("under load: %w", err))
	}
	return sample, nil
}

func (s *session) profile(ctx context.Context, target *server.Server, path string) error {
	time.Sleep(s.warmUp)
	profile, err := target.Profile(ctx, max(int(s.duration.Seconds()), 1))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.profiles, 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, profile, 0o600)
}

func (s *session) writeReport() error {
	if s.reportPath == "" {
		return nil
	}
	file, err := os.Create(s.reportPath)
	if err != nil {
		return err
	}
	return errors.Join(s.report.WriteJSON(file), file.Close())
}

func (s *session) writeChart() error {
	if s.chartPath == "" {
		return nil
	}
	return os.WriteFile(s.chartPath, []byte(harness.GoalsChart(s.report.Results)), 0o644)
}
