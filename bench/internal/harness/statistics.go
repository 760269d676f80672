package harness

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// minRoundsToJudge is the fewest rounds whose range holds the median with 90% confidence. Of three rounds, all fall on
// one side by chance one time in four.
const minRoundsToJudge = 5

// A Summary is the median of some rounds and their spread.
type Summary struct {
	Median float64   `json:"median"`
	Low    float64   `json:"low"`
	High   float64   `json:"high"`
	Rounds []float64 `json:"rounds"` // in the order measured
	// Overall, where it is set, is the figure of all rounds' requests taken together.
	Overall *float64 `json:"overall,omitempty"`
}

// shown returns the figure that tables and charts give.
func (s Summary) shown() float64 {
	if s.Overall != nil {
		return *s.Overall
	}
	return s.Median
}

// Summarize takes at least one value. The spread is the narrowest pair of order statistics that holds the true
// median with 90% confidence, whatever the distribution. Up to seven rounds that is the whole range; more rounds
// narrow it, where a plain range would only grow.
func Summarize(rounds []float64) Summary {
	sorted, n := slices.Sorted(slices.Values(rounds)), len(rounds)
	// The median lies below the k-th smallest value if fewer than k of n fair coins show heads.
	trimmed, exactly := 0, math.Pow(0.5, float64(n))
	for atMost := exactly; trimmed < (n-1)/2; trimmed++ {
		exactly *= float64(n-trimmed) / float64(trimmed+1)
		atMost += exactly
		if atMost > 0.05 {
			break
		}
	}
	return Summary{
		Median: (sorted[(n-1)/2] + sorted[n/2]) / 2,
		Low:    sorted[trimmed], High: sorted[n-1-trimmed], Rounds: rounds,
	}
}

// An Outcome says how a goal fared.
type Outcome string

// The outcomes of a goal.
const (
	Met      Outcome = "met"
	Tie      Outcome = "tie"
	Missed   Outcome = "missed"
	Unjudged Outcome = "too few rounds"
)

// A Verdict is a Goal beside what was measured.
type Verdict struct {
	Metric   Metric  `json:"metric"`
	Subject  string  `json:"subject"`
	Against  string  `json:"against,omitempty"`
	Limit    float64 `json:"limit"`
	Measured Summary `json:"measured"`
	Outcome  Outcome `json:"outcome"`
}

// judge reports false if the subject or every peer was left out of the run.
func (r Result) judge(goal Goal) (Verdict, bool) {
	ranked := r.ranked(goal.Metric)
	subject := slices.IndexFunc(ranked, func(row Row) bool { return row.Name == goal.Subject })
	peer := slices.IndexFunc(ranked, func(row Row) bool { return slices.Contains(goal.Against, row.Name) })
	if subject < 0 || peer < 0 && len(goal.Against) > 0 {
		return Verdict{}, false
	}
	verdict := Verdict{Metric: goal.Metric, Subject: goal.Subject, Limit: goal.Limit}
	verdict.Measured = ranked[subject].Figures[goal.Metric.Key]
	if peer >= 0 {
		verdict.Against = ranked[peer].Name
		verdict.Measured = ratio(verdict.Measured, ranked[peer].Figures[goal.Metric.Key])
	}
	verdict.Outcome = outcome(verdict.Measured, goal.Limit, goal.Metric.HigherIsBetter)
	return verdict, true
}

func ratio(subject, peer Summary) Summary {
	const smallestDivisor = 1e-9 // JSON has no infinity
	ratios := make([]float64, min(len(subject.Rounds), len(peer.Rounds)))
	for round := range ratios {
		ratios[round] = subject.Rounds[round] / max(peer.Rounds[round], smallestDivisor)
	}
	return Summarize(ratios)
}

func outcome(measured Summary, limit float64, higherIsBetter bool) Outcome {
	best, worst := measured.Low, measured.High
	if higherIsBetter {
		best, worst, limit = -measured.High, -measured.Low, -limit
	}
	switch {
	case len(measured.Rounds) < minRoundsToJudge:
		return Unjudged
	case worst <= limit:
		return Met
	case best > limit:
		return Missed
	default:
		return Tie
	}
}

// ranked returns the rows that have the metric, best first.
func (r Result) ranked(metric Metric) []Row {
	rows := slices.DeleteFunc(slices.Clone(r.Rows), func(row Row) bool { return !row.has(metric) })
	slices.SortStableFunc(rows, func(a, b Row) int {
		if metric.HigherIsBetter {
			a, b = b, a
		}
		return cmp.Compare(a.Figures[metric.Key].Median, b.Figures[metric.Key].Median)
	})
	return rows
}

// Rank orders the rows by a metric, best first, and remarks on whether each really differs from the best.
func (r *Result) Rank(metric Metric) {
	ranked := r.ranked(metric)
	if len(ranked) != len(r.Rows) {
		return
	}
	r.Rows = ranked
	best := ranked[0]
	r.Remarks = append(r.Remarks, fmt.Sprintf("Ranked by %s: %s comes first.", metric.Title, best.Name))
	for _, row := range ranked[1:] {
		measured := ratio(row.Figures[metric.Key], best.Figures[metric.Key])
		judgement := "within the noise"
		switch outcome(measured, 1, metric.HigherIsBetter) {
		case Missed:
			judgement = "worse beyond the noise"
		case Unjudged:
			judgement = fmt.Sprintf("telling that from noise takes at least %d rounds", minRoundsToJudge)
		}
		r.Remarks = append(r.Remarks, fmt.Sprintf("%s is at %s times that: %s.", row.Name, measured.withSpread(), judgement))
	}
}
