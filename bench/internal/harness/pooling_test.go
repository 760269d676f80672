package harness

import (
	"context"
	"slices"
	"testing"
)

func TestAStallInOneRoundShows(t *testing.T) {
	steady := scripted("us", 1, 1, 2000)
	stalling := Contender{Name: "us", Measure: func(ctx context.Context) (Sample, error) {
		sample, err := steady.Measure(ctx)
		sample.Values[MaxLatency] = sample.Values[P99]
		return sample, err
	}}
	result, err := Run(t.Context(), Scenario{Contenders: []Contender{stalling}, Metrics: []Metric{P99, P50, MaxLatency}}, 3, func(int, string) {})
	if err != nil {
		t.Fatal(err)
	}
	result.PoolLatencies()
	want := [][]string{
		{"", "median round's p99 µs", "p99 µs", "p50 µs", "max µs"},
		{"us", "1.00 (1.00–2,000)", "2,001", "1.00", "2,000"}, // the histogram keeps three digits
	}
	if got := result.table(); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q", got)
	}
}
