//go:build linux

// Command compare is what make bench runs: Headgate beside its peers, each in a process of its own on one CPU,
// with the load on another. Markdown tables go to standard output and progress to standard error.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
)

type suite struct {
	name string
	run  func(context.Context, *session) error
	pace pace
}

// A pace is how a suite spends its time, where the flags do not say.
type pace struct {
	rounds, maxRounds int
	warmUp, duration  time.Duration // of each contender in a round
}

// The more it costs to set a round up, the longer and the fewer they are.
var (
	brief  = pace{10, 50, 100 * time.Millisecond, 400 * time.Millisecond}
	steady = pace{8, 24, 200 * time.Millisecond, time.Second}
	slow   = pace{6, 12, 400 * time.Millisecond, time.Second}
)

// maxRoundsLimit keeps the arithmetic of the spread quick and inside a float64.
const maxRoundsLimit = 1000

// with returns the pace as the flags change it. -rounds alone asks for exactly that many.
func (p pace) with(asked pace) pace {
	if asked.rounds > 0 {
		p.rounds, p.maxRounds = asked.rounds, asked.rounds
	}
	if asked.maxRounds > 0 {
		p.rounds, p.maxRounds = min(p.rounds, asked.maxRounds), asked.maxRounds
	}
	if asked.warmUp >= 0 {
		p.warmUp = asked.warmUp
	}
	p.duration = cmp.Or(asked.duration, p.duration)
	return p
}

func (p pace) String() string {
	rounds := strconv.Itoa(p.rounds)
	if p.maxRounds > p.rounds {
		rounds += " to " + strconv.Itoa(p.maxRounds)
	}
	return fmt.Sprintf("%s of %s, each after %s of warm-up", rounds, p.duration, p.warmUp)
}

var suites = []suite{
	{"reactor", reactorSuite, brief},
	{"proxy", proxySuite, brief},
	{"fan-in", fanInSuite, slow},
	{"kafka", kafkaSuite, steady},
	{"syncs", syncsSuite, steady},
	{"wide-fetch", wideFetchSuite, slow},
	{"producer", producerSuite, steady},
	{"upgrade", upgradeSuite, slow},
}

type options struct {
	suites                          []suite
	asked                           pace // zero where no flag was given, but a negative warm-up
	scenarios, sides                *regexp.Regexp
	serverFlags, secondFlags        []string
	secondBinary                    string
	profiles, reportPath, chartPath string
}

func (o options) paceOf(suite suite) pace {
	p := suite.pace.with(o.asked)
	if o.profiles != "" { // A profile covers whole seconds.
		p.duration = max(p.duration, time.Second)
	}
	return p
}

func main() {
	options := parseFlags()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := compare(ctx, options)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func parseFlags() options {
	everything := regexp.MustCompile("")
	o := options{suites: suites, scenarios: everything, sides: everything, asked: pace{warmUp: -1}}
	var names []string
	for _, suite := range suites {
		names = append(names, suite.name)
	}
	flag.Func("suite", "run only these `suites`, of "+strings.Join(names, ","), func(list string) error {
		o.suites = nil
		for name := range strings.SplitSeq(list, ",") {
			index := slices.Index(names, name)
			if index < 0 {
				return fmt.Errorf("there is no suite %q", name)
			}
			o.suites = append(o.suites, suites[index])
		}
		return nil
	})
	flag.Func("run", "run only the scenarios whose names match this `pattern`", func(pattern string) (err error) {
		o.scenarios, err = regexp.Compile(pattern)
		return err
	})
	flag.Func("only", "run only the contenders whose names match this `pattern`", func(pattern string) (err error) {
		o.sides, err = regexp.Compile("(?i)" + pattern)
		return err
	})
	flag.Func("flags", "extra `flags` for Headgate's side, separated by spaces", func(flags string) error {
		o.serverFlags = append(o.serverFlags, strings.Fields(flags)...)
		return nil
	})
	flag.Func("b-flags", "set a second Headgate beside the first, with these `flags` as well", func(flags string) error {
		o.secondFlags = append(o.secondFlags, strings.Fields(flags)...)
		return nil
	})
	flag.Func("b-binary", "set a second Headgate beside the first, from this `file`", func(path string) (err error) {
		o.secondBinary, err = exec.LookPath(path)
		return err
	})
	flag.Func("rounds", "run exactly this `number` of rounds, or with -max-rounds at least as many", roundCount(&o.asked.rounds))
	flag.Func("max-rounds", "go on until a 5% difference is decided, for at most this `number` of rounds", roundCount(&o.asked.maxRounds))
	flag.Func("duration", "measured `time` of each contender in a round", timeOfAtLeast(time.Millisecond, &o.asked.duration))
	flag.Func("warm-up", "`time` under load before that", timeOfAtLeast(0, &o.asked.warmUp))
	flag.StringVar(&o.profiles, "profile", "", "write CPU profiles of Headgate's side to this `directory`; it slows that side")
	flag.StringVar(&o.reportPath, "json", "", "also write every round's values to this `file`")
	flag.StringVar(&o.chartPath, "chart", "", "also draw each result against its goal in this SVG `file`")
	flag.Parse()
	if o.asked.maxRounds > 0 && o.asked.maxRounds < o.asked.rounds || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "compare: -max-rounds must not be under -rounds, and there are no arguments but flags")
		os.Exit(2)
	}
	return o
}

func roundCount(count *int) func(string) error {
	return func(text string) (err error) {
		if *count, err = strconv.Atoi(text); err != nil || *count < 1 || *count > maxRoundsLimit {
			return fmt.Errorf("it must be from 1 to %d", maxRoundsLimit)
		}
		return nil
	}
}

func timeOfAtLeast(least time.Duration, value *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *value, err = time.ParseDuration(text); err == nil && *value < least {
			return fmt.Errorf("it must be at least %s", least)
		}
		return err
	}
}

func compare(ctx context.Context, options options) error {
	s, err := newSession(options)
	if err != nil {
		return err
	}
	fmt.Print(s.report.Markdown())
	var failures []error
	for _, suite := range options.suites {
		s.suite, s.pace = suite.name, options.paceOf(suite)
		// One suite's failure does not cost the others their run.
		if err := suite.run(ctx, s); ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			failures = append(failures, fmt.Errorf("suite %s: %w", suite.name, err))
		}
	}
	if len(s.report.Results) == 0 && len(failures) == 0 {
		return errors.New("nothing matches -run and -only")
	}
	if goals := harness.GoalsMarkdown(s.report.Results); goals != "" && len(s.report.Results) > 1 {
		fmt.Print("### All goals\n\n", goals)
	}
	return errors.Join(append(failures, s.writeReport(), s.writeChart())...)
}
