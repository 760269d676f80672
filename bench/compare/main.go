//go:build linux

// Command compare is what make bench runs: Headgate beside its peers, each in a process of its own on one CPU,
// with the load on another. Markdown tables go to standard output and progress to standard error.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
)

type suite struct {
	name string
	run  func(context.Context, *session) error
}

var suites = []suite{
	{"reactor", reactorSuite},
	{"proxy", proxySuite},
	{"fan-in", fanInSuite},
	{"kafka", kafkaSuite},
	{"wide-fetch", wideFetchSuite},
	{"producer", producerSuite},
	{"upgrade", upgradeSuite},
}

type options struct {
	suites                          []suite
	rounds                          int
	warmUp, duration                time.Duration
	scenarios, sides                *regexp.Regexp
	serverFlags                     []string
	profiles, reportPath, chartPath string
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
	o := options{suites: suites, scenarios: everything, sides: everything}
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
	flag.IntVar(&o.rounds, "rounds", 5, "measurements of each contender")
	flag.DurationVar(&o.duration, "duration", 1500*time.Millisecond, "length of a measurement")
	flag.DurationVar(&o.warmUp, "warm-up", 400*time.Millisecond, "load before a measurement")
	flag.StringVar(&o.profiles, "profile", "", "write CPU profiles of Headgate's side to this `directory`; it slows that side")
	flag.StringVar(&o.reportPath, "json", "", "also write every round's values to this `file`")
	flag.StringVar(&o.chartPath, "chart", "", "also draw each result against its goal in this SVG `file`")
	flag.Parse()
	if o.rounds < 1 || o.duration <= 0 || o.warmUp < 0 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "compare: -rounds and -duration must be positive, -warm-up not negative, and there are no other arguments")
		os.Exit(2)
	}
	return o
}

func compare(ctx context.Context, options options) error {
	s, err := newSession(options)
	if err != nil {
		return err
	}
	fmt.Print(s.report.Markdown())
	var failures []error
	for _, suite := range options.suites {
		s.suite = suite.name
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
