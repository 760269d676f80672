// Package harness compares contenders at the same work, and reports the outcome.
//
// A Scenario is run in rounds. Each round measures every contender in one or more turns, in a balanced order, so a
// machine that drifts slows all of them alike. A figure is the median of its rounds, unless it has an overall value, as
// the greatest latency always does. A ratio is taken within each turn first, and its spread over the rounds decides a
// Goal: met or missed only if the whole spread is on one side, otherwise a tie. A Plan says when to stop.
package harness

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// A Metric is something that a measurement yields.
type Metric struct {
	Key            string `json:"key"` // names it in JSON
	Title          string `json:"title"`
	HigherIsBetter bool   `json:"higher_is_better"`
	Count          bool   `json:"-"` // shown as a whole number
}

// A Sample is one measurement of one contender.
type Sample struct {
	Values  map[Metric]float64
	Latency *hdrhistogram.Histogram // nanoseconds; may be nil
	Notes   []string                // what the reader must know to trust the values
}

// A Contender is one side of a comparison. Measure is called once per turn, never concurrently with another.
type Contender struct {
	Name    string
	Measure func(context.Context) (Sample, error)
	StaysUp bool // until its round ends, so that turns are cheap
}

// A Goal bounds the subject's metric: from above, or from below if higher is better.
type Goal struct {
	Metric  Metric
	Subject string
	// Against makes Limit a ratio to the best of these contenders. Without any it is in the metric's own unit.
	Against []string
	Limit   float64
}

// A Comparison asks whether the subject is better or worse than the best of some others. It sets no goal.
type Comparison struct {
	Metric  Metric
	Subject string
	Against []string
}

// A Scenario is one piece of work and those who attempt it.
type Scenario struct {
	Name        string
	Contenders  []Contender
	Metrics     []Metric // the table's columns; a contender may lack some
	Goals       []Goal
	Comparisons []Comparison
	// Baseline, if set, names the contender whose median latency is taken from the others' to give AddedLatency.
	Baseline string
}

// A Result is a Scenario's outcome.
type Result struct {
	Name        string    `json:"name"`
	Rounds      int       `json:"rounds"`
	Metrics     []Metric  `json:"metrics"`
	Rows        []Row     `json:"rows"`
	Verdicts    []Verdict `json:"verdicts,omitempty"`
	Comparisons []Verdict `json:"comparisons,omitempty"` // each against a limit of 1
	Remarks     []string  `json:"remarks,omitempty"`
}

// A Row is one contender's part of a Result.
type Row struct {
	Name        string             `json:"name"`
	Figures     map[string]Summary `json:"figures"` // by Metric.Key
	Percentiles []Percentile       `json:"latency_percentiles,omitempty"`
	Notes       []string           `json:"notes,omitempty"`

	latency *hdrhistogram.Histogram // of all rounds; may be nil
}

// A Percentile is a point of the latency distribution of all rounds together.
type Percentile struct {
	Percent      float64 `json:"percent"`
	Microseconds float64 `json:"latency_us"`
}

// Run measures the scenario for a fixed number of rounds, of one turn each.
func Run(ctx context.Context, scenario Scenario, rounds int, starting func(round int, contender string)) (Result, error) {
	return Plan{MinRounds: rounds, MaxRounds: rounds, Turns: 1, Starting: starting}.Run(ctx, scenario)
}

// Run measures the scenario. The first error ends it: a figure from a run with errors would mean nothing.
func (p Plan) Run(ctx context.Context, scenario Scenario) (Result, error) {
	return p.run(ctx, scenario, trims(p.MinRounds, p.MaxRounds))
}

func (p Plan) run(ctx context.Context, scenario Scenario, trimmed []int) (Result, error) {
	tallies := make([]tally, len(scenario.Contenders))
	baseline := slices.IndexFunc(scenario.Contenders, func(c Contender) bool { return c.Name == scenario.Baseline })
	for round := 1; ; round++ {
		samples, err := p.measureRound(ctx, scenario.Contenders, round)
		if err != nil {
			return Result{}, err
		}
		if scenario.Baseline != "" && baseline >= 0 {
			subtractBaseline(samples, baseline)
		}
		for index := range tallies {
			tallies[index].add(samples[index])
		}
		if round < p.MinRounds {
			continue
		}
		result := newResult(scenario, tallies, round, trimmed[round])
		if round < p.MaxRounds && result.undecided() {
			continue
		}
		for index, row := range result.Rows {
			if row.latency != nil {
				result.Rows[index].Percentiles = percentiles(row.latency)
			}
		}
		if p.MaxRounds > p.MinRounds {
			remark := fmt.Sprintf("It took %d rounds.", round)
			if result.undecided() {
				remark = fmt.Sprintf("The cap of %d rounds came before a 5%% difference was decided.", round)
			}
			result.Remarks = append(result.Remarks, remark)
		}
		return result, nil
	}
}

// measureRound returns each contender's samples, one for each turn.
func (p Plan) measureRound(ctx context.Context, contenders []Contender, round int) ([][]Sample, error) {
	if p.EndRound != nil {
		defer p.EndRound()
	}
	samples := make([][]Sample, len(contenders))
	for turn := range p.Turns {
		// Counted so that the first turn, in which the servers start, goes through every order too.
		for _, index := range order(len(contenders), round-1+turn) {
			contender := contenders[index]
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			p.Starting(round, contender.Name)
			sample, err := contender.Measure(ctx)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", contender.Name, err)
			}
			samples[index] = append(samples[index], sample)
		}
	}
	return samples, nil
}

func newResult(scenario Scenario, tallies []tally, rounds, trim int) Result {
	result := Result{Name: scenario.Name, Rounds: rounds}
	for index, contender := range scenario.Contenders {
		result.Rows = append(result.Rows, tallies[index].row(contender.Name, trim))
	}
	for _, metric := range scenario.Metrics {
		if slices.ContainsFunc(result.Rows, func(row Row) bool { return row.has(metric) }) {
			result.Metrics = append(result.Metrics, metric)
		}
	}
	for _, goal := range scenario.Goals {
		if verdict, measured := result.judge(goal); measured {
			result.Verdicts = append(result.Verdicts, verdict)
		}
	}
	for _, c := range scenario.Comparisons {
		if verdict, measured := result.judge(Goal{c.Metric, c.Subject, c.Against, 1}); measured {
			result.Comparisons = append(result.Comparisons, verdict)
		}
	}
	return result
}

// PoolLatencies makes the tables give each percentile over the requests of all rounds, as the chart of percentiles does.
// A median of the rounds would hide a stall that only one of them met.
func (r *Result) PoolLatencies() {
	for _, row := range r.Rows {
		for metric, percent := range map[Metric]float64{P50: 50, P90: 90, P99: 99, P999: 99.9} {
			if figure, found := row.Figures[metric.Key]; found && row.latency != nil {
				figure.Overall = new(percentile(row.latency, percent).Microseconds)
				row.Figures[metric.Key] = figure
			}
		}
	}
}

// percentiles steps evenly through the nines, as far as there are measurements to tell them apart, and ends with the
// slowest request. It passes through each percentile that a table gives.
func percentiles(latency *hdrhistogram.Histogram) []Percentile {
	const stepsPerNine, medianStep, digits = 10, 3, 1e10
	count := float64(latency.TotalCount())
	var points []Percentile
	for step := 0.0; ; step++ {
		tail := math.Pow(10, -step/stepsPerNine)
		if step == medianStep {
			tail = 0.5
		}
		if tail*count < 1 {
			return append(points, Percentile{100 * (1 - 0.5/count), float64(latency.Max()) / 1e3})
		}
		points = append(points, percentile(latency, math.Round(100*(1-tail)*digits)/digits))
	}
}

func percentile(latency *hdrhistogram.Histogram, percent float64) Percentile {
	return Percentile{percent, float64(max(latency.ValueAtPercentile(percent), latency.Min())) / 1e3}
}

func (r Row) has(metric Metric) bool {
	_, found := r.Figures[metric.Key]
	return found
}
