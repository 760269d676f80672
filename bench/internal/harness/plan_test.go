package harness

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestOrderIsBalanced(t *testing.T) {
	for count := 2; count <= 7; count++ {
		places, follows := make(map[[2]int]int), make(map[[2]int]int)
		for pass := range 2 * count {
			indexes := order(count, pass)
			for place, index := range indexes {
				places[[2]int{place, index}]++
				if place > 0 {
					follows[[2]int{indexes[place-1], index}]++
				}
			}
		}
		if len(places) != count*count || len(follows) != count*(count-1) {
			t.Errorf("%d contenders: places %v, neighbours %v", count, places, follows)
		}
		for _, counts := range []map[[2]int]int{places, follows} {
			for pair, times := range counts {
				if times != 2 {
					t.Errorf("%d contenders: %v comes %d times", count, pair, times)
				}
			}
		}
	}
}

// simulate runs a goal of 1 many times on a machine that drifts and stalls, where each process has luck of its own.
// It returns the share of each outcome, and the mean number of rounds.
func simulate(t *testing.T, truth float64, trimmed []int) (shares map[Outcome]float64, rounds float64) {
	const runs, processLuck, turnNoise, stallShare = 600, 0.03, 0.04, 0.05
	random := rand.New(rand.NewPCG(1, 2))
	var luck [2]float64
	var drift float64
	restart := func() { luck = [2]float64{processLuck * random.NormFloat64(), processLuck * random.NormFloat64()} }
	side := func(name string, index int, cost float64) Contender {
		return Contender{Name: name, Measure: func(context.Context) (Sample, error) {
			drift += 0.01 * random.NormFloat64()
			value := cost * math.Exp(drift+luck[index]+turnNoise*random.NormFloat64())
			if random.Float64() < stallShare {
				value *= 3
			}
			return Sample{Values: map[Metric]float64{CPUPerRequest: value}}, nil
		}}
	}
	scenario := Scenario{Contenders: []Contender{side("us", 0, truth), side("peer", 1, 1)}, Goals: []Goal{{CPUPerRequest, "us", []string{"peer"}, 1}}}
	plan := Plan{MinRounds: 10, MaxRounds: 50, Turns: 4, Starting: func(int, string) {}, EndRound: restart}
	shares = make(map[Outcome]float64)
	for range runs {
		drift = 0
		restart()
		result, err := plan.run(t.Context(), scenario, trimmed)
		if err != nil {
			t.Fatal(err)
		}
		shares[result.Verdicts[0].Outcome] += 1.0 / runs
		rounds += float64(result.Rounds) / runs
	}
	t.Logf("true ratio %g: met %.3f, missed %.3f, in %.1f rounds", truth, shares[Met], shares[Missed], rounds)
	return shares, rounds
}

func TestLookingAfterEveryRoundKeepsTheRisk(t *testing.T) {
	const allowed = risk + 0.015 // for the simulation's own noise
	if shares, _ := simulate(t, 1, trims(10, 50)); shares[Met] > allowed || shares[Missed] > allowed {
		t.Errorf("false verdicts: %v", shares)
	}
	// The simulation can tell: spreads meant for one look fail it.
	if shares, _ := simulate(t, 1, trimsAt(risk, 10, 50)); shares[Met] <= allowed || shares[Missed] <= allowed {
		t.Errorf("uncorrected looks give only %v", shares)
	}
}

func TestFivePercentIsDecided(t *testing.T) {
	for truth, want := range map[float64]Outcome{0.95: Met, 1.05: Missed} {
		if shares, rounds := simulate(t, truth, trims(10, 50)); shares[want] < 0.9 || shares[Met] > 0 && shares[Missed] > 0 || rounds > 25 {
			t.Errorf("true ratio %g: %v in %.1f rounds", truth, shares, rounds)
		}
	}
}

func TestRiskIsKeptByEveryCourseOfRounds(t *testing.T) {
	const maxRounds = 16
	trimmed, misleading := trims(1, maxRounds), 0
	for course := range 1 << maxRounds {
		for round, below := 1, 0; round <= maxRounds; round++ {
			if below += course >> (round - 1) & 1; below <= trimmed[round] {
				misleading++
				break
			}
		}
	}
	if share := float64(misleading) / (1 << maxRounds); share > risk || share < risk/2 {
		t.Errorf("%g of all courses mislead", share)
	}
}

func TestWhenARunEnds(t *testing.T) {
	alternating := func(low, high float64) []float64 { return slices.Repeat([]float64{low, high}, 10) }
	for _, c := range []struct {
		metric          Metric
		values          []float64
		rounds          int
		finding, remark string
	}{
		{P50, alternating(50, 90), 8, "better", "took 8"},
		{P50, alternating(110, 150), 8, "worse", "took 8"},
		{P50, alternating(99, 101), 8, "within 5%", "took 8"},
		{P50, alternating(100, 100), 8, "within 5%", "took 8"},
		{P50, alternating(90, 110), 20, "undecided", "cap of 20"},
		{P99, alternating(90, 110), 8, "undecided", "took 8"},
	} {
		result, err := Plan{MinRounds: 8, MaxRounds: 20, Turns: 1, Starting: func(int, string) {}}.Run(t.Context(), Scenario{
			Contenders:  []Contender{scripted("us", c.values...), scripted("peer", alternating(100, 100)...)},
			Comparisons: []Comparison{{c.metric, "us", []string{"peer"}}},
		})
		if text := result.Markdown(); err != nil || result.Rounds != c.rounds || !strings.Contains(text, "| "+c.finding) || !strings.Contains(text, c.remark) {
			t.Errorf("%s of %v: error %v, %s", c.metric.Title, c.values[:2], err, text)
		}
	}
}

func TestTurnsArePairedAndTailsPooled(t *testing.T) {
	result, err := Plan{MinRounds: 1, MaxRounds: 1, Turns: 3, Starting: func(int, string) {}}.Run(t.Context(), Scenario{
		Contenders: []Contender{scripted("us", 12, 30, 31), scripted("peer", 14, 40, 32), scripted("direct", 10, 20, 30)},
		Baseline:   "direct", Goals: []Goal{{AddedLatency, "us", []string{"peer"}, 1}},
	})
	if err != nil {
		t.Fatal(err)
	}
	figures, verdict := result.Rows[0].Figures, result.Verdicts[0]
	if figures[AddedLatency.Key].Median != 2 || figures[P50.Key].Median != 30 || math.Round(figures[P99.Key].Median) != 31 || result.Rows[2].has(AddedLatency) {
		t.Errorf("got %+v", figures)
	}
	if verdict.Measured.Median != 0.5 || verdict.Outcome != Unjudged {
		t.Errorf("got %+v", verdict)
	}
}

func TestAFailedRoundIsEnded(t *testing.T) {
	ended := 0
	broken := Contender{Measure: func(context.Context) (Sample, error) { return Sample{}, errors.New("refused") }}
	plan := Plan{MinRounds: 5, MaxRounds: 5, Turns: 2, Starting: func(int, string) {}, EndRound: func() { ended++ }}
	if _, err := plan.Run(t.Context(), Scenario{Contenders: []Contender{broken}}); err == nil || ended != 1 {
		t.Errorf("error %v, ended %d times", err, ended)
	}
}
