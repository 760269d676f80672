package harness

import (
	"maps"
	"slices"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// tails are taken over all of a round's requests, at these percentiles. A median of turns would hide a stall.
var tails = map[Metric]float64{P90: 90, P99: 99, P999: 99.9, MaxLatency: 100}

// A tally gathers one contender's samples.
type tally struct {
	turns   map[Metric][][]float64 // by round
	notes   []string
	latency *hdrhistogram.Histogram // of all rounds; may be nil
}

// add takes the samples of one round, and owns their histograms from then on.
func (t *tally) add(samples []Sample) {
	values := make(map[Metric][]float64)
	var latency *hdrhistogram.Histogram
	for _, sample := range samples {
		for metric, value := range sample.Values {
			values[metric] = append(values[metric], value)
		}
		for _, note := range sample.Notes {
			if !slices.Contains(t.notes, note) {
				t.notes = append(t.notes, note)
			}
		}
		latency = merge(latency, sample.Latency)
	}
	if t.turns == nil {
		t.turns = make(map[Metric][][]float64)
	}
	for metric, turns := range values {
		if percent, tail := tails[metric]; tail && len(turns) > 1 && latency != nil {
			turns = []float64{percentile(latency, percent).Microseconds}
		}
		t.turns[metric] = append(t.turns[metric], turns)
	}
	t.latency = merge(t.latency, latency)
}

func merge(into, from *hdrhistogram.Histogram) *hdrhistogram.Histogram {
	if into == nil {
		return from
	}
	if from != nil {
		into.Merge(from)
	}
	return into
}

func (t *tally) row(name string, trim int) Row {
	row := Row{Name: name, Figures: make(map[string]Summary), Notes: t.notes}
	for metric, turns := range t.turns {
		figure := summarizeTurns(turns, trim)
		if metric == MaxLatency {
			figure.Overall = new(slices.Max(figure.Rounds))
		}
		row.Figures[metric.Key] = figure
	}
	if t.latency != nil && t.latency.TotalCount() > 0 {
		row.latency = t.latency
	}
	return row
}

// subtractBaseline gives the other contenders their AddedLatency, turn by turn.
func subtractBaseline(samples [][]Sample, baseline int) {
	for index, turns := range samples {
		for turn := 0; index != baseline && turn < len(turns); turn++ {
			values := maps.Clone(turns[turn].Values)
			values[AddedLatency] = values[P50] - samples[baseline][turn].Values[P50]
			turns[turn].Values = values
		}
	}
}
