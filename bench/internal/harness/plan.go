package harness

import (
	"math"
	"slices"
)

const (
	// risk is the chance that a spread ever lies wholly above the true median, and again that it ever lies below.
	risk = 0.05
	// resolution is the difference that a run goes on to decide.
	resolution = 0.05
)

// A Plan says how long a scenario goes on.
type Plan struct {
	// After MinRounds, the run ends with the first round that leaves nothing undecided, or with MaxRounds.
	MinRounds, MaxRounds int
	// Turns is how often a round measures each contender. Turns share their processes, and so their luck: they make a
	// round's value steadier, but only rounds count as evidence.
	Turns int
	// Starting is called before each measurement, with rounds counted from 1.
	Starting func(round int, contender string)
	// EndRound, if set, stops what was kept up between turns. It is also called for a round that fails.
	EndRound func()
}

// order returns the contenders' indexes for one pass over them. In twice as many passes as there are contenders, each
// takes every place and follows every other equally often (a Williams design). Every second pass mirrors the one
// before, which cancels a steady drift.
func order(count, pass int) []int {
	indexes := make([]int, count)
	for place := range indexes {
		offset := (place + 1) / 2
		if place%2 == 0 {
			offset = count - offset
		}
		indexes[place] = (pass/2 + offset) % count
	}
	if pass%2 == 1 {
		slices.Reverse(indexes)
	}
	return indexes
}

// trims returns, by the number of rounds, how many values a spread leaves out at each end, or -1 where even the whole
// range is too little. Looking after every round gives chance many tries, so each look is stricter than a lone one
// would be: just so much that all of them together keep to the risk. The run may then stop whenever it likes.
func trims(minRounds, maxRounds int) []int {
	safe, unsafe := 0.0, 2*risk
	for range 40 {
		level := (safe + unsafe) / 2
		if chanceOfMisleading(trimsAt(min(level, risk), minRounds, maxRounds)) <= risk {
			safe = level
		} else {
			unsafe = level
		}
	}
	return trimsAt(min(safe, risk), minRounds, maxRounds)
}

// trimsAt gives each look the same level. Each round is a fair coin that falls above or below the true median, and a
// spread misses that median if no more rounds fell below it than were left out.
func trimsAt(level float64, minRounds, maxRounds int) []int {
	trimmed, chances := slices.Repeat([]int{-1}, maxRounds+1), []float64{1}
	for rounds := 1; rounds <= maxRounds; rounds++ {
		chances = toss(chances)
		for atMost := chances[0]; rounds >= minRounds && atMost <= level; atMost += chances[trimmed[rounds]+1] {
			trimmed[rounds]++
		}
	}
	return trimmed
}

// chanceOfMisleading returns the exact chance that at least one look finds its spread above the true median.
func chanceOfMisleading(trimmed []int) (total float64) {
	chances := []float64{1}
	for _, trim := range trimmed[1:] {
		chances = toss(chances)
		for heads := range trim + 1 {
			total, chances[heads] = total+chances[heads], 0
		}
	}
	return total
}

// toss turns the chances of each count of heads into those after one more coin.
func toss(chances []float64) []float64 {
	chances = append(chances, 0)
	for heads := len(chances) - 1; heads > 0; heads-- {
		chances[heads] = (chances[heads] + chances[heads-1]) / 2
	}
	chances[0] /= 2
	return chances
}

// decided reports whether more rounds would add nothing: the spread is on one side of the limit, or so narrow that
// it would be if the truth were a resolution away.
func (v Verdict) decided() bool {
	return v.Outcome != Unjudged && (v.Outcome != Tie || v.Measured.High-v.Measured.Low <= resolution*math.Abs(v.Limit))
}

// undecided reports whether a goal or a comparison is worth another round. A tail never is: it follows the machine's
// neighbours, and would take every run to its cap.
func (r Result) undecided() bool {
	return slices.ContainsFunc(slices.Concat(r.Verdicts, r.Comparisons), func(v Verdict) bool {
		_, tail := tails[v.Metric]
		return !tail && !v.decided()
	})
}

// finding words the outcome of a comparison.
func (v Verdict) finding() string {
	switch {
	case v.Outcome == Unjudged:
		return string(Unjudged)
	case v.Outcome == Missed:
		return "worse"
	case v.Outcome == Met && v.Measured.Low != 1 && v.Measured.High != 1:
		return "better"
	case v.Measured.Low >= 1-resolution && v.Measured.High <= 1+resolution:
		return "within 5%"
	default:
		return "undecided"
	}
}
