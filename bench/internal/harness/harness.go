// Package harness compares contenders at the same work, and reports the outcome.
//
// A Scenario is run in rounds. Each round measures every contender once, in an order that rotates, so a machine that
// drifts slows all of them alike. A figure is the median of its rounds, unless it has an overall value, as the greatest
// latency always does. A ratio is taken within each round first, and its spread decides a Goal: met or missed only if
// the whole spread is on one side, otherwise a tie.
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
}

// A Sample is one measurement of one contender.
type Sample struct {
	Values  map[Metric]float64
	Latency *hdrhistogram.Histogram // nanoseconds; may be nil
	Notes   []string                // what the reader must know to trust the values
}

// A Contender is one side of a comparison. Measure is called once per round, never concurrently with another.
type Contender struct {
	Name    string
	Measure func(context.Context) (Sample, error)
}

// A Goal bounds the subject's metric: from above, or from below if higher is better.
type Goal struct {
	Metric  Metric
	Subject string
	// Against makes Limit a ratio to the best of these contenders. Without any it is in the metric's own unit.
	Against []string
	Limit   float64
}

// A Scenario is one piece of work and those who attempt it.
type Scenario struct {
	Name       string
	Contenders []Contender
	Metrics    []Metric // the table's columns; a contender may lack some
	Goals      []Goal
}

// A Result is a Scenario's outcome.
type Result struct {
	Name     string    `json:"name"`
	Rounds   int       `json:"rounds"`
	Metrics  []Metric  `json:"metrics"`
	Rows     []Row     `json:"rows"`
	Verdicts []Verdict `json:"verdicts,omitempty"`
	Remarks  []string  `json:"remarks,omitempty"`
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

// Run measures the scenario. It calls starting before each measurement, with rounds counted from 1. The first
// error ends it: a figure from a run with errors would mean nothing.
func Run(ctx context.Context, scenario Scenario, rounds int, starting func(round int, contender string)) (Result, error) {
	count := len(scenario.Contenders)
	samples := make([][]Sample, count)
	for round := range rounds {
		for turn := range count {
			index := (round + turn) % count
			contender := scenario.Contenders[index]
			if err := ctx.Err(); err != nil {
				return Result{}, err
			}
			starting(round+1, contender.Name)
			sample, err := contender.Measure(ctx)
			if err != nil {
				return Result{}, fmt.Errorf("%s: %w", contender.Name, err)
			}
			samples[index] = append(samples[index], sample)
		}
	}
	result := Result{Name: scenario.Name, Rounds: rounds}
	for index, contender := range scenario.Contenders {
		result.Rows = append(result.Rows, newRow(contender.Name, samples[index]))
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
	return result, nil
}

func newRow(name string, samples []Sample) Row {
	row := Row{Name: name, Figures: make(map[string]Summary)}
	values := make(map[string][]float64)
	var latency *hdrhistogram.Histogram
	for _, sample := range samples {
		for metric, value := range sample.Values {
			values[metric.Key] = append(values[metric.Key], value)
		}
		for _, note := range sample.Notes {
			if !slices.Contains(row.Notes, note) {
				row.Notes = append(row.Notes, note)
			}
		}
		if latency == nil {
			latency = sample.Latency
		} else if sample.Latency != nil {
			latency.Merge(sample.Latency)
		}
	}
	for key, rounds := range values {
		figure := Summarize(rounds)
		if key == MaxLatency.Key {
			figure.Overall = new(slices.Max(rounds))
		}
		row.Figures[key] = figure
	}
	if latency != nil && latency.TotalCount() > 0 {
		row.latency, row.Percentiles = latency, percentiles(latency)
	}
	return row
}

// PoolLatencies makes the tables give each percentile over the requests of all rounds, as the chart of percentiles does.
// A median of the rounds would hide a stall that only one of them met.
func (r *Result) PoolLatencies() {
	for _, row := range r.Rows {
		for metric, percent := range map[Metric]float64{P50: 50, P99: 99, P999: 99.9} {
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
