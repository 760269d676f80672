package bench

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
)

// A truth is how a target really performs.
type truth struct {
	Target
	latency, rate float64
	notes         []string
}

// simulate concludes from seeded rounds. The machine drifts by far more from round to round than the targets differ,
// and each measurement has its own error on top, of the given relative size.
func simulate(t *testing.T, seed uint64, jitter float64, rates []float64, rounds int, truths ...truth) []conclusion {
	t.Helper()
	random, c := rand.New(rand.NewPCG(seed, 0)), Config{Rates: rates, Rounds: rounds}
	for _, truth := range truths {
		c.Targets = append(c.Targets, truth.Target)
	}
	if rounds == 0 {
		c.Rounds = c.RoundsToDecide()
	}
	var tables []table
	for _, rate := range rates {
		var scenario harness.Scenario
		var drift float64
		for _, truth := range truths {
			scenario.Contenders = append(scenario.Contenders, harness.Contender{Name: truth.Name, Measure: func(context.Context) (harness.Sample, error) {
				err := func() float64 { return math.Exp(jitter * random.NormFloat64()) }
				return harness.Sample{Notes: truth.notes, Values: map[harness.Metric]float64{
					harness.P50: truth.latency*err() + 100*drift, harness.P99: 3 * truth.latency * err() * drift, harness.RequestRate: truth.rate * err() / drift,
				}}, nil
			}})
		}
		last := 0
		result, err := harness.Run(t.Context(), scenario, c.Rounds, func(round int, _ string) {
			if round != last {
				last, drift = round, 1+random.Float64()
			}
		})
		if err != nil {
			t.Fatal(err)
		}
		next := table{result, rate, harness.RequestRate}
		if rate > 0 {
			next.rankBy = harness.P99
		}
		c.rank(&next)
		tables = append(tables, next)
	}
	return c.conclude(tables)
}

func direct(latency, rate float64) truth {
	return truth{Target: Target{Name: "direct", Direct: true}, latency: latency, rate: rate}
}

func headgate(latency, rate float64) truth {
	return truth{Target: Target{Name: "headgate"}, latency: latency, rate: rate}
}

// variant takes flags such as --a=1. A value of 1 is the default.
func variant(rate float64, flags ...string) truth {
	v := truth{Target: Target{Name: strings.Join(flags, " "), Program: "headgate"}, latency: 100, rate: rate}
	for _, flag := range flags {
		v.Swept = append(v.Swept, Choice{flag, strings.HasSuffix(flag, "=1")})
	}
	return v
}

func encrypted(v truth, added float64) truth {
	v.Name, v.TLS, v.latency = v.Name+" tls", true, v.latency+added
	return v
}

func TestConclusionsSayWhatIsTrue(t *testing.T) {
	both, closed := []float64{1000, 0}, []float64{0}
	behind, busy := headgate(9000, 900), headgate(240, 9000)
	behind.notes, busy.notes = []string{meter.FellBehindNote}, []string{meter.GeneratorBusyNote}
	for _, c := range []struct {
		rates  []float64
		rounds int
		truths []truth
		want   string
	}{
		{both, 0, []truth{direct(200, 10000), headgate(240, 9000)},
			"Against going direct, Headgate adds 40.0 µs to the median latency at 1,000 requests/s, and lowers the highest rate by 10.0%."},
		{both, 0, []truth{direct(200, 10000), headgate(150, 25000)},
			"Against going direct, Headgate saves 50.0 µs of the median latency at 1,000 requests/s, and raises the highest rate by 150%."},
		{both, 0, []truth{direct(200, 10000), headgate(200, 10000)},
			"Against going direct, Headgate leaves the median latency at 1,000 requests/s within the noise (0 to 0 µs), and leaves the highest rate within the noise (0% to 0%)."},
		{both, 3, []truth{direct(200, 10000), headgate(240, 9000)},
			"Against going direct, Headgate changes the median latency at 1,000 requests/s by +40.0 µs, and changes the highest rate by -10.0%; telling that from noise takes at least 7 rounds."},
		{both[:1], 0, []truth{direct(200, 10000), behind},
			"Against going direct, Headgate has no latency to compare at 1,000 requests/s, which was not reached (lower --rate), and the highest rate was not measured (add max to --rate)."},
		{closed, 0, []truth{direct(200, 10000), busy},
			"Against going direct, Headgate adds 40.0 µs to the median latency at full load, and lowers the highest rate by 10.0%, though the generator limited that rate."},
		{closed, 0, []truth{variant(100, "--a=1"), variant(200, "--a=2"), variant(150, "--a=3")},
			"Use --a=2: that gives 2.00 times the rate of --a=1 (the default)."},
		{closed, 0, []truth{variant(200, "--a=2", "--b=2"), variant(200, "--a=2", "--b=1"), variant(100, "--a=1", "--b=2"), variant(100, "--a=1", "--b=1")},
			"Use --a=2 --b=1: that gives 2.00 times the rate of --a=1 --b=1 (the default), and 1 of the other 3 did no worse beyond the noise."},
		{closed, 0, []truth{variant(100, "--a=2"), variant(100, "--a=1")},
			"No difference in rate was beyond the noise, so the sweep gives no reason to change a flag."},
		{closed, 5, []truth{variant(900, "--a=2"), variant(100, "--a=1")},
			"No flags can be chosen: telling these apart from noise takes at least 6 rounds."},
		{both, 0, []truth{direct(60, 100), variant(90, "--a=1"), variant(180, "--a=2")},
			"Against going direct, Headgate with --a=2 adds 40.0 µs to the median latency at 1,000 requests/s, and raises the highest rate by 80.0%.\n" +
				"At 1,000 requests/s, no difference in p99 latency was beyond the noise, so the sweep gives no reason to change a flag.\n" +
				"At full load, use --a=2: that gives 2.00 times the rate of --a=1 (the default)."},
		{closed, 0, []truth{variant(100, "--a=1"), variant(200, "--a=2"), encrypted(variant(80, "--a=1"), 15), encrypted(variant(40, "--a=2"), 15)},
			"TLS with --a=1 adds 15.0 µs to the median latency at full load, and lowers the highest rate by 20.0%.\n" +
				"Without TLS, use --a=2: that gives 2.00 times the rate of --a=1 (the default).\n" +
				"With TLS, use --a=1 (the default): that gives 2.00 times the rate of --a=2."},
	} {
		var lines []string
		for _, conclusion := range simulate(t, 1, 0, c.rates, c.rounds, c.truths...) {
			lines = append(lines, conclusion.Text)
		}
		if got := strings.Join(lines, "\n"); got != c.want {
			t.Errorf("got\n%s\nwant\n%s", got, c.want)
		}
	}
}

const trials = 400

func share(happened func(seed uint64) bool) (share float64) {
	for seed := range uint64(trials) {
		if happened(seed) {
			share += 1.0 / trials
		}
	}
	return share
}

func TestIdenticalSidesAreNotCalledDifferent(t *testing.T) {
	got := share(func(seed uint64) bool {
		cost := simulate(t, seed, 0.05, []float64{1000, 0}, 0, direct(200, 10000), headgate(200, 10000))[0]
		return strings.Count(cost.Text, "within the noise") != 2
	})
	if t.Logf("two sides: %.3f", got); got > falseAlarms {
		t.Errorf("two identical sides differed in %.3f of the runs", got)
	}
	for _, size := range []int{2, 4, 16} {
		var grid []truth
		for value := range size {
			grid = append(grid, variant(10000, fmt.Sprint("--a=", value)))
		}
		got := share(func(seed uint64) bool { return simulate(t, seed, 0.05, []float64{0}, 0, grid...)[0].Flags != nil })
		if t.Logf("%d servers: %.3f", size, got); got > falseAlarms {
			t.Errorf("one of %d identical servers was chosen in %.3f of the runs", size, got)
		}
	}
}

func TestRealDifferenceIsFoundThroughDriftAndNoise(t *testing.T) {
	got := share(func(seed uint64) bool {
		grid := []truth{variant(10000, "--a=1"), variant(10000, "--a=2"), variant(11000, "--a=3"), variant(10000, "--a=4")}
		return slices.Equal(simulate(t, seed, 0.03, []float64{0}, 0, grid...)[0].Flags, []string{"--a=3"})
	})
	if got < 0.95 {
		t.Errorf("a gain of 10%% under 3%% of noise was found in only %.3f of the runs", got)
	}
}

func TestDissentFollowsTheBinomialDistribution(t *testing.T) {
	// The first four are the sign test's critical values at 5%, two-sided.
	for _, c := range []struct{ comparisons, rounds, want int }{{1, 5, -1}, {1, 6, 0}, {1, 20, 5}, {1, 100, 39}, {6, 7, -1}, {6, 8, 0}, {1, 1000, 468}} {
		if got := (judge{c.comparisons}).dissent(c.rounds); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
