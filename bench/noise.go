package bench

import (
	"math"
	"slices"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
)

// falseAlarms is the share of runs, at most, in which a conclusion calls sides different that are not. It is divided
// among all the comparisons that a run makes, or a large grid would always have a winner.
const falseAlarms = 0.05

// A judge tells differences from noise by the sign test, which assumes only that rounds are independent.
type judge struct{ comparisons int }

// dissent returns how many of the rounds may go the other way in a difference that is beyond the noise. It is -1 if
// even all of them could agree by chance.
func (j judge) dissent(rounds int) int {
	exactly := math.Pow(0.5, float64(rounds))
	allowed := -1
	for atMost := exactly; 2*atMost*float64(j.comparisons) <= falseAlarms; atMost += exactly {
		allowed++
		exactly *= float64(rounds-allowed) / float64(allowed+1)
	}
	return allowed
}

// roundsFor returns the fewest rounds of which so many may dissent.
func (j judge) roundsFor(dissent int) (rounds int) {
	for j.dissent(rounds) < dissent {
		rounds++
	}
	return rounds
}

// A change is one side set against another, round by round, so that a machine's drift cancels.
type change struct {
	harness.Summary
	// BeyondNoise says that the spread leaves out "no change".
	BeyondNoise bool `json:"beyond_noise"`
}

// weigh widens a paired summary's spread for the number of comparisons. Same is the value that means no change.
func (j judge) weigh(paired harness.Summary, same float64) change {
	sorted, dissent := slices.Sorted(slices.Values(paired.Rounds)), j.dissent(len(paired.Rounds))
	paired.Low, paired.High = sorted[max(dissent, 0)], sorted[len(sorted)-1-max(dissent, 0)]
	return change{paired, dissent >= 0 && (paired.Low > same || paired.High < same)}
}

func (j judge) ratio(subject, peer harness.Row, metric harness.Metric) change {
	return j.weigh(harness.Ratio(subject.Figures[metric.Key], peer.Figures[metric.Key]), 1)
}

func (j judge) difference(subject, peer harness.Row, metric harness.Metric) change {
	differences := slices.Clone(subject.Figures[metric.Key].Rounds)
	for round, value := range peer.Figures[metric.Key].Rounds {
		differences[round] -= value
	}
	return j.weigh(harness.Summarize(differences), 0)
}

func (j judge) beats(subject, peer harness.Row, metric harness.Metric) bool {
	ratio := j.ratio(subject, peer, metric)
	return ratio.BeyondNoise && ratio.Median > 1 == metric.HigherIsBetter
}

// judge counts every comparison that the conclusions can rest on, since which row comes first is itself a matter of
// chance: each pair of targets in each table, and for a cost also their median latency.
func (c Config) judge() judge {
	figures := len(c.Rates)
	if slices.ContainsFunc(c.Targets, func(t Target) bool { return t.Direct || t.TLS }) {
		figures++
	}
	return judge{max(len(c.Targets)*(len(c.Targets)-1)/2*figures, 1)}
}

// RoundsToDecide returns how many rounds let the run tell its targets apart even if one round is disturbed.
func (c Config) RoundsToDecide() int { return c.judge().roundsFor(1) }
