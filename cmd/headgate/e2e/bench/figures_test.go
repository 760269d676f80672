package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

func TestRepeatedFlagsAddUp(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"two sweeps make a grid": func(t *testing.T) {
			measure(t, "--acks=all", "--sweep", "num-io-threads=1,2", "--sweep", "fsync=never,acks-all").expect(t, []string{
				"num-io-threads=1 fsync=acks-all", "num-io-threads=1 fsync=never", "num-io-threads=2 fsync=acks-all", "num-io-threads=2 fsync=never",
			})
		},
		"two rates give two tables": func(t *testing.T) {
			if results := measure(t, "round-trip", "--rate=100").Results; len(results) != 2 {
				t.Errorf("got %+v", results)
			}
		},
		"a flag is swept or fixed, once": func(t *testing.T) {
			many := "1" + strings.Repeat(",1", 16)
			for flags, want := range map[string]string{
				"--sweep busy-poll=0,1us --sweep busy-poll=2us,3us":              "twice",
				"--serve-flag busy-poll=0 --sweep busy-poll=2us,3us":             "twice",
				"--sweep num-io-threads=" + many + " --sweep turn-bytes=" + many: "256 combinations",
			} {
				if result := harness.Run(t, brief(strings.Fields(flags)...)...); result.ExitCode != 2 || !strings.Contains(result.Stderr, want) {
					t.Errorf("%s: got %+v", flags, result)
				}
			}
		},
	})
}

func TestTheTableGivesTheLatenciesOfTheChart(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "report.html")
	result := harness.Run(t, brief("round-trip", "--rounds=3", "--json", "--html", path)...)
	if result.ExitCode != 0 {
		t.Fatalf("got %+v", result)
	}
	var decoded struct {
		Results []struct {
			Rows []struct {
				Figures map[string]struct{ Rounds []float64 }
				Curve   []struct {
					Percent float64
					Latency float64 `json:"latency_us"`
				} `json:"latency_percentiles"`
			}
		}
	}
	harness.Must(t, json.Unmarshal([]byte(result.Stdout), &decoded))
	page, err := os.ReadFile(path)
	harness.Must(t, err)
	cells := func(tag string) (texts []string) {
		for _, cell := range strings.Split(string(page), "<"+tag+">")[1:] {
			texts = append(texts, cell[:strings.Index(cell, "<")])
		}
		return texts
	}
	row, headings, figures := decoded.Results[0].Rows[0], cells("th"), cells("td")
	slowest := slices.Max(row.Figures["max_us"].Rounds)
	want := map[string]float64{"max µs": slowest}
	for _, point := range row.Curve {
		if point.Percent == 50 || point.Percent == 99 {
			want[fmt.Sprintf("p%g µs", point.Percent)] = point.Latency
		}
	}
	if last := row.Curve[len(row.Curve)-1].Latency; last != slowest || len(want) != 3 {
		t.Errorf("the curve ends at %g and the slowest request took %g; the curve has %v", last, slowest, want)
	}
	for heading, latency := range want {
		var shown float64
		cell := figures[slices.Index(headings, heading)]
		if _, err := fmt.Sscan(strings.ReplaceAll(cell, ",", ""), &shown); err != nil || shown < latency-0.51 || shown > latency+0.51 {
			t.Errorf("%s is %q in the table, and %g in the chart", heading, cell, latency)
		}
	}
}
