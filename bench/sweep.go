package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
)

// choose names the flags to use, of variants that differ in nothing else. Those must beat another variant beyond the
// noise, and be beaten by none. Of several such, it prefers the one that changes the fewest defaults, and then the
// higher in the table. If there is none, it returns the variant nearest to the defaults, and no flags.
func (c Config) choose(t table, variants []Target, condition string) (Target, conclusion) {
	j := c.judge()
	rank := func(v Target) int {
		return slices.IndexFunc(t.Rows, func(row harness.Row) bool { return row.Name == v.Name })
	}
	ranked := slices.SortedFunc(slices.Values(variants), func(a, b Target) int { return rank(a) - rank(b) })
	preferred := slices.SortedStableFunc(slices.Values(ranked), func(a, b Target) int { return a.changedDefaults() - b.changedDefaults() })
	opening := c.opening(t, condition)
	if j.dissent(c.Rounds) < 0 {
		text := fmt.Sprintf("no flags can be chosen: telling these apart from noise takes at least %d rounds.", j.roundsFor(0))
		return preferred[0], conclusion{Kind: "sweep", Text: capitalized(opening + text)}
	}

	for _, candidate := range preferred {
		row := t.row(candidate)
		if c.harmedRecords(row) {
			continue
		}
		var worse []Target
		unbeaten := true
		for _, other := range ranked {
			unbeaten = unbeaten && (c.harmedRecords(t.row(other)) || !j.beats(t.row(other), row, t.rankBy))
			if j.beats(row, t.row(other), t.rankBy) {
				worse = append(worse, other)
			}
		}
		if !unbeaten || len(worse) == 0 {
			continue
		}
		// The gain that matters is over the defaults, or else over the closest rival.
		rival := slices.MinFunc(worse, func(a, b Target) int { return cmp.Compare(min(a.changedDefaults(), 1), min(b.changedDefaults(), 1)) })
		text := fmt.Sprintf("use %s: that gives %s times the %s of %s", candidate.describeChoice(),
			harness.Number(j.ratio(row, t.row(rival), t.rankBy).Median), figureNames[t.rankBy], rival.describeChoice())
		if ties := len(variants) - 1 - len(worse); ties > 0 {
			text += fmt.Sprintf(", and %d of the other %d did no worse beyond the noise", ties, len(variants)-1)
		}
		return candidate, conclusion{Kind: "sweep", Text: capitalized(opening + text + "."), Flags: candidate.sweptFlags()}
	}
	text := fmt.Sprintf("no difference in %s was beyond the noise, so the sweep gives no reason to change a flag.", figureNames[t.rankBy])
	if slices.ContainsFunc(variants, func(v Target) bool { return c.harmedRecords(t.row(v)) }) {
		text = "no flags that kept every record had a shorter pause beyond the noise."
	}
	return preferred[0], conclusion{Kind: "sweep", Text: capitalized(opening + text)}
}

var figureNames = map[harness.Metric]string{
	harness.RequestRate: "rate", harness.RecordRate: "rate", harness.P99: "p99 latency", workload.LongestPause: "pause",
}

func (c Config) harmedRecords(row harness.Row) bool {
	return c.Through != "" && c.concludeOutage(row).err != nil
}

// opening sets one of several conclusions apart from the others.
func (c Config) opening(t table, condition string) string {
	words := strings.Fields(condition)
	if len(c.Rates) > 1 && t.rate > 0 {
		words = append(words, "at", whole(t.rate), "requests/s")
	} else if len(c.Rates) > 1 {
		words = append(words, "at full load")
	}
	if len(words) == 0 {
		return ""
	}
	return strings.Join(words, " ") + ", "
}

func capitalized(sentence string) string { return strings.ToUpper(sentence[:1]) + sentence[1:] }

func (t Target) changedDefaults() (count int) {
	for _, choice := range t.Swept {
		if !choice.Default {
			count++
		}
	}
	return count
}

func (t Target) describeChoice() string {
	flags := strings.Join(t.sweptFlags(), " ")
	if t.changedDefaults() == 0 {
		return flags + " (the default)"
	}
	return flags
}

// rank orders a table's rows, best first, and remarks on each by the same test that the conclusions use.
func (c Config) rank(t *table) {
	remarks := t.Remarks
	t.Rank(t.rankBy)
	j, best := c.judge(), t.Rows[0]
	t.Remarks = append(slices.Clone(remarks), fmt.Sprintf("Ranked by %s: %s comes first.", t.rankBy.Title, best.Name))
	for _, row := range t.Rows[1:] {
		ratio, judgement := j.ratio(row, best, t.rankBy), "within the noise"
		measured := harness.Number(ratio.Median)
		if c.Rounds > 1 {
			measured += fmt.Sprintf(" (%s–%s)", harness.Number(ratio.Low), harness.Number(ratio.High))
		}
		if j.dissent(c.Rounds) < 0 {
			judgement = fmt.Sprintf("telling that from noise takes at least %d rounds", j.roundsFor(0))
		} else if j.beats(best, row, t.rankBy) {
			judgement = "worse beyond the noise"
		}
		t.Remarks = append(t.Remarks, fmt.Sprintf("%s is at %s times that: %s.", row.Name, measured, judgement))
	}
}
