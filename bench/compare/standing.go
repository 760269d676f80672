//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/load"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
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
	target      *server.Server // nil if the load goes straight to the back end
	generator   *load.Generator
	allocations *float64 // per request; nil if the server does not tell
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
			return s.takeTurn(ctx, s.stands[s.contender], rate)
		}})
	}
	return contenders
}

func (s *session) turns() int { return max(int(s.duration/turnLength), 1) }

// raise starts the server, connects and warms up. Allocations are counted and profiles taken here, since either would
// cost a short turn several percent.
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
	sample, err := s.measure(ctx, st.target, rate, func(window meter.Config) (harness.Sample, error) {
		if s.profiles == "" {
			window.WarmUp, window.Duration = s.warmUp/2, max(s.warmUp/2, turnLength/2)
		}
		sample, _, err := st.run(ctx, window)
		return sample, err
	})
	if allocations, counted := sample.Values[harness.Allocations]; counted {
		st.allocations = &allocations
	}
	return err
}

func (s *session) takeTurn(ctx context.Context, st *stand, rate float64) (harness.Sample, error) {
	window := meter.Config{WarmUp: turnWarmUp, Duration: s.duration / time.Duration(s.turns()), Rate: rate}
	if st.target != nil {
		window.ServerPID = st.target.PID()
	}
	sample, repeated, err := st.run(ctx, window)
	if err != nil {
		if st.target != nil {
			err = st.target.Explain(errors.Join(errors.New("under load"), err))
		}
		return sample, err
	}
	if repeated {
		sample.Notes = append(sample.Notes, "a whole turn passed without an answer, and was taken again")
	}
	if st.allocations != nil {
		sample.Values[harness.Allocations] = *st.allocations
	}
	return sample, nil
}

func (st *stand) run(ctx context.Context, window meter.Config) (sample harness.Sample, repeated bool, err error) {
	for attempt := 1; ; attempt++ {
		sample, err = st.generator.Run(ctx, window)
		if attempt == emptyTurns || !errors.Is(err, meter.ErrNothingCompleted) {
			return sample, attempt > 1, err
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
