//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/load"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
	"github.com/headgate-kafka/headgate/bench/internal/process"
	"github.com/headgate-kafka/headgate/bench/internal/server"
)

const (
	// turnLength is short so that the machine has no time to change between one side and the next.
	turnLength = 100 * time.Millisecond
	// turnWarmUp refills the caches that the other sides emptied.
	turnWarmUp = 15 * time.Millisecond
	// emptyTurns is how many turns in a row may pass without an answer. The host can take a CPU for a whole turn.
	emptyTurns = 10
)

// A stand is a server and the connections to it, kept up for one round.
type stand struct {
	target    *server.Server // nil if the load goes straight to the back end
	generator *load.Generator
	turns     int
	// allocations returns the server's for each request since the warm-up. It is nil if they are not counted.
	allocations func() (float64, error)
}

// inTurns applies the raw generator's load in short turns. It suits servers that store nothing and cost nothing while
// idle. A rate of zero is a closed loop. A side with no start stands for config.Address itself.
func (s *session) inTurns(sides []side, config load.Config, rate float64) []harness.Contender {
	var contenders []harness.Contender
	for _, side := range sides {
		contenders = append(contenders, harness.Contender{Name: side.name, StaysUp: true, Measure: func(ctx context.Context) (harness.Sample, error) {
			if s.stands[s.contender] == nil {
				s.stands[s.contender] = new(stand)
				if err := s.raise(ctx, s.stands[s.contender], side, config, rate); err != nil {
					return harness.Sample{}, err
				}
			}
			st := s.stands[s.contender]
			sample, err := s.takeTurn(ctx, st, rate)
			if err != nil && st.target != nil {
				err = st.target.Explain(fmt.Errorf("under load: %w", err))
			}
			return sample, err
		}})
	}
	return contenders
}

func (s *session) turns() int { return max(int(s.duration/turnLength), 1) }

// raise starts the server, connects and warms up. A profile is taken here too, since it slows the server.
func (s *session) raise(ctx context.Context, st *stand, side side, config load.Config, rate float64) (err error) {
	if side.start == nil {
		st.generator, err = load.Open(ctx, config)
		return err
	}
	if st.target, err = s.launch(ctx, side.start); err != nil {
		return err
	}
	if st.generator, err = open(ctx, st.target, config); err != nil {
		return err
	}
	if s.profiles != "" {
		_, err = s.measure(ctx, st.target, rate, func(window meter.Config) (harness.Sample, error) { return st.generator.Run(ctx, window) })
		return err
	}
	if _, err := st.generator.Run(ctx, meter.Config{WarmUp: s.warmUp, Rate: rate}); err != nil && !errors.Is(err, meter.ErrNothingCompleted) {
		return st.target.Explain(fmt.Errorf("warming up: %w", err))
	}
	if st.target.Ours() && rate == 0 {
		return st.countAllocations(ctx)
	}
	return nil
}

// countAllocations asks only before the first turn and after the last. Asking would cost a turn several percent.
func (st *stand) countAllocations(ctx context.Context) error {
	count, err := st.target.CountAllocations(ctx)
	if err != nil {
		return err
	}
	before, err := count()
	answered := st.generator.Answered()
	st.allocations = func() (float64, error) {
		after, err := count()
		return float64(max(after-before, 0)) / float64(st.generator.Answered()-answered), err
	}
	return err
}

func (s *session) takeTurn(ctx context.Context, st *stand, rate float64) (harness.Sample, error) {
	window := meter.Config{WarmUp: turnWarmUp, Duration: s.duration / time.Duration(s.turns()), Rate: rate}
	if st.target == nil {
		return st.run(ctx, window)
	}
	// CPU is counted from quiet to quiet. At the edges of so short a window, work in flight would blur it.
	window.ServerPID = st.target.PID()
	answered := st.generator.Answered()
	before, err := process.CPUTime(window.ServerPID)
	if err != nil {
		return harness.Sample{}, err
	}
	sample, err := st.run(ctx, window)
	if err != nil {
		return sample, err
	}
	after, err := process.CPUTime(window.ServerPID)
	sample.Values[harness.CPUPerRequest] = 1e6 * (after - before).Seconds() / float64(st.generator.Answered()-answered)
	if st.turns++; err == nil && st.turns == s.turns() && st.allocations != nil {
		sample.Values[harness.Allocations], err = st.allocations()
	}
	return sample, err
}

func (st *stand) run(ctx context.Context, window meter.Config) (harness.Sample, error) {
	for attempt := 1; ; attempt++ {
		sample, err := st.generator.Run(ctx, window)
		if attempt > 1 {
			sample.Notes = append(sample.Notes, "a whole turn passed without an answer, and was taken again")
		}
		if attempt == emptyTurns || !errors.Is(err, meter.ErrNothingCompleted) {
			return sample, err
		}
	}
}

// endRound stops all that stands, so that no process's luck outlasts a round.
func (s *session) endRound() {
	for _, st := range s.stands {
		if st.generator != nil {
			st.generator.Close()
		}
		if st.target != nil {
			st.target.Close()
		}
	}
	clear(s.stands)
}
