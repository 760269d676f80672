package bench

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
)

func TestAnOutagesCountsAreWholeNumbers(t *testing.T) {
	measure := func(context.Context) (harness.Sample, error) {
		return harness.Sample{Values: map[harness.Metric]float64{
			workload.LongestPause: 7, workload.Written: 5000, workload.Lost: 0, workload.Doubled: 2, workload.Reordered: 10,
			workload.Resent: 100, workload.LostConnections: 64, harness.RequestRate: 20, harness.P50: 1.5, harness.P99: 3,
		}}, nil
	}
	result, err := harness.Run(t.Context(), harness.Scenario{
		Metrics: outageColumns, Contenders: []harness.Contender{{Name: "--a=2.00", Measure: measure}},
	}, 1, func(int, string) {})
	if err != nil {
		t.Fatal(err)
	}
	totalOutage(result)
	report := Report{report: harness.Report{Results: []harness.Result{result}}}
	var text, page strings.Builder
	if err := report.WriteText(&text); err != nil {
		t.Fatal(err)
	}
	if err := report.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}

	want := []string{"--a=2.00", "7.00", "5,000", "0", "2", "10", "100", "64", "20.0", "1.50", "3.00"}
	lines := regexp.MustCompile(`(?m)^\|.*$`).FindAllString(text.String(), -1)
	if len(lines) != 3 || strings.ReplaceAll(lines[2], " ", "") != "|"+strings.Join(want, "|")+"|" || len(lines[2]) != len(lines[1]) {
		t.Errorf("want the cells %q under their headings, got\n%s", want, &text)
	}
	if row := "<tr><td>" + strings.Join(want, "</td><td>") + "</td></tr>"; !strings.Contains(page.String(), row) {
		t.Errorf("want %s, got %q", row, regexp.MustCompile(`<tr>.*`).FindAllString(page.String(), -1))
	}
}
