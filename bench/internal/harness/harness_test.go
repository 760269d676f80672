package harness

import (
	"context"
	"encoding/xml"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// scripted yields one value per round, under every metric that these tests use.
func scripted(name string, rounds ...float64) Contender {
	return Contender{Name: name, Measure: func(context.Context) (Sample, error) {
		value := rounds[0]
		rounds = rounds[1:]
		latency := hdrhistogram.New(1, 1e9, 3)
		return Sample{Values: map[Metric]float64{P50: value, P99: value, RequestRate: value}, Latency: latency},
			latency.RecordValues(int64(1000*value), 1000)
	}}
}

func run(t *testing.T, rounds int, goals []Goal, contenders ...Contender) Result {
	t.Helper()
	scenario := Scenario{Name: "work", Contenders: contenders, Metrics: []Metric{P99, Memory}, Goals: goals}
	result, err := Run(t.Context(), scenario, rounds, func(int, string) {})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestRoundsInterleave(t *testing.T) {
	var order string
	scenario := Scenario{Contenders: []Contender{scripted("a", 1, 1, 1), scripted("b", 1, 1, 1), scripted("c", 1, 1, 1)}}
	if _, err := Run(t.Context(), scenario, 3, func(_ int, name string) { order += name }); err != nil || order != "abccbabca" {
		t.Errorf("order %s, error %v", order, err)
	}
}

func TestFailureEndsTheScenarioAndNamesTheContender(t *testing.T) {
	broken := Contender{Name: "peer", Measure: func(context.Context) (Sample, error) { return Sample{}, errors.New("refused") }}
	_, err := Run(t.Context(), Scenario{Contenders: []Contender{scripted("a", 1), broken}}, 5, func(int, string) {})
	if err == nil || err.Error() != "peer: refused" {
		t.Errorf("got %v", err)
	}
}

func TestSpreadNarrowsWithMoreRounds(t *testing.T) {
	// The ranks that the binomial distribution gives for 90% confidence.
	for rounds, lowRank := range map[int]float64{1: 1, 2: 1, 5: 1, 7: 1, 8: 2, 10: 2, 11: 3, 20: 6} {
		var values []float64
		for value := rounds; value > 0; value-- {
			values = append(values, float64(value))
		}
		got := Summarize(values)
		if got.Median != float64(rounds+1)/2 || got.Low != lowRank || got.High != float64(rounds+1)-lowRank {
			t.Errorf("%d rounds: %+v", rounds, got)
		}
	}
}

func TestGoalIsDecidedByTheWholeSpread(t *testing.T) {
	// The machine slows down fourfold, which the ratios within each round (0.8, 0.9, 1) must not show.
	for _, c := range []struct {
		metric Metric
		limit  float64
		want   Outcome
	}{
		{P99, 1, Met}, {P99, 0.95, Tie}, {P99, 0.85, Tie}, {P99, 0.79, Missed},
		{RequestRate, 0.8, Met}, {RequestRate, 0.95, Tie}, {RequestRate, 1.01, Missed},
	} {
		goal := Goal{Metric: c.metric, Subject: "us", Against: []string{"peer"}, Limit: c.limit}
		verdict := run(t, 5, []Goal{goal}, scripted("us", 8, 18, 18, 18, 40), scripted("peer", 10, 20, 20, 20, 40)).Verdicts[0]
		if verdict.Outcome != c.want || verdict.Measured.Median != 0.9 {
			t.Errorf("%s against %g: %+v, want %s", c.metric.Title, c.limit, verdict, c.want)
		}
	}
}

func TestTheBestPeerCounts(t *testing.T) {
	peers := []string{"low", "high"}
	result := run(t, 1, []Goal{{P99, "us", peers, 1}, {RequestRate, "us", peers, 1}, {P99, "us", []string{"absent"}, 1}},
		scripted("us", 2), scripted("low", 1), scripted("high", 3))
	if v := result.Verdicts; len(v) != 2 || v[0].Against != "low" || v[1].Against != "high" || v[0].Outcome != Unjudged {
		t.Errorf("got %+v", v)
	}
}

func TestRankingTellsNoiseFromDifference(t *testing.T) {
	result := run(t, 5, nil, scripted("slow", 20, 21, 21, 21, 22), scripted("close", 9, 12, 13, 13, 13), scripted("best", 10, 11, 11, 11, 12))
	result.Rank(P99)
	want := []string{
		"Ranked by p99 µs: best comes first.",
		"close is at 1.09 (0.90–1.18) times that: within the noise.",
		"slow is at 1.91 (1.83–2.00) times that: worse beyond the noise.",
	}
	if !slices.Equal(result.Remarks, want) || result.Rows[0].Name != "best" {
		t.Errorf("got %q", result.Remarks)
	}
}

func TestMarkdown(t *testing.T) {
	got := run(t, 5, []Goal{{Metric: P99, Subject: "us", Limit: 2000}}, scripted("us", 99.96, 1234.5001, 9.5, 50, 200)).Markdown()
	want := `### work

|    | p99 µs           |
|----|------------------|
| us | 100 (9.50–1,235) |

| Goal       | Limit   | Measured         | Outcome |
|------------|---------|------------------|---------|
| p99 µs: us | ≤ 2,000 | 100 (9.50–1,235) | met     |

`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestChartsEscapeNamesAndPlaceEveryPoint(t *testing.T) {
	const name = `<script>&"`
	results := []Result{run(t, 1, []Goal{{P99, name, []string{"peer"}, 1}}, scripted(name, 0), scripted("peer", 5000))}
	var page strings.Builder
	if err := (Report{Results: results}).WriteHTML(&page); err != nil || strings.Contains(page.String(), "<script") {
		t.Errorf("error %v, page %s", err, page.String())
	}
	for _, chart := range []string{GoalsChart(results), loadChart(results, P99), results[0].percentileChart()} {
		err := xml.Unmarshal([]byte(chart), new(struct{}))
		if err != nil || strings.Contains(chart, "NaN") || strings.Contains(chart, "Inf") || strings.Contains(chart, "%!") {
			t.Errorf("error %v, chart %s", err, chart)
		}
	}
}
