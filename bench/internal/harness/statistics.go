package harness

import (
	"cmp"
	"fmt"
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

	turns [][]float64 // what each round is the median of
	trim  int         // rounds left out at each end of the spread; negative if there are too few for any confidence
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
	return summarizeTurns(slices.Collect(slices.Chunk(rounds, 1)), trimsAt(risk, len(rounds), len(rounds))[len(rounds)])
}

func summarizeTurns(turns [][]float64, trim int) Summary {
	s := Summary{turns: turns, trim: trim}
	for _, values := range turns {
		s.Rounds = append(s.Rounds, middle(slices.Sorted(slices.Values(values))))
	}
	sorted, left := slices.Sorted(slices.Values(s.Rounds)), min(max(trim, 0), (len(turns)-1)/2)
	s.Median, s.Low, s.High = middle(sorted), sorted[left], sorted[len(sorted)-1-left]
	return s
}

func middle(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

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
		verdict.Measured = Ratio(verdict.Measured, ranked[peer].Figures[goal.Metric.Key])
	}
	verdict.Outcome = outcome(verdict.Measured, goal.Limit, goal.Metric.HigherIsBetter)
	return verdict, true
}

// Ratio divides one figure by another of the same run, turn by turn.
func Ratio(subject, peer Summary) Summary {
	const smallestDivisor = 1e-9 // JSON has no infinity
	ratios := make([][]float64, min(len(subject.turns), len(peer.turns)))
	for round := range ratios {
		for turn := range min(len(subject.turns[round]), len(peer.turns[round])) {
			ratios[round] = append(ratios[round], subject.turns[round][turn]/max(peer.turns[round][turn], smallestDivisor))
		}
	}
	return summarizeTurns(ratios, min(subject.trim, peer.trim))
}

func outcome(measured Summary, limit float64, higherIsBetter bool) Outcome {
	best, worst := measured.Low, measured.High
	if higherIsBetter {
		best, worst, limit = -measured.High, -measured.Low, -limit
	}
	switch {
	case measured.trim < 0:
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
		measured := Ratio(row.Figures[metric.Key], best.Figures[metric.Key])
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
