package bench

import (
	"fmt"
	"math"
	"slices"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/meter"
)

// cost says in one sentence what the subject adds to the peer's median latency, and how it changes the highest rate.
// Latency is taken at the lightest load, since under a heavy one it is mostly queueing.
func (c Config) cost(kind, name string, tables []table, subject, peer Target) conclusion {
	j, lightest, heaviest := c.judge(), tables[0], tables[len(tables)-1]
	noted := func(t table, note string) bool {
		return slices.Contains(t.row(subject).Notes, note) || slices.Contains(t.row(peer).Notes, note)
	}
	tooFew := j.dissent(c.Rounds) < 0

	added := j.difference(lightest.row(subject), lightest.row(peer), harness.P50)
	result := conclusion{Kind: kind, AddedMicroseconds: &added}
	load, amount := "at full load", harness.Number(math.Abs(added.Median))
	if lightest.rate > 0 {
		load = "at " + whole(lightest.rate) + " requests/s"
	}
	var latency string
	switch {
	case noted(lightest, meter.FellBehindNote):
		latency, result.AddedMicroseconds = "has no latency to compare "+load+", which was not reached (lower --rate)", nil
	case tooFew:
		latency = fmt.Sprintf("changes the median latency %s by %s µs", load, signed(added.Median))
	case !added.BeyondNoise:
		latency = fmt.Sprintf("leaves the median latency %s within the noise (%s to %s µs)", load, signed(added.Low), signed(added.High))
	case added.Median > 0:
		latency = fmt.Sprintf("adds %s µs to the median latency %s", amount, load)
	default:
		latency = fmt.Sprintf("saves %s µs of the median latency %s", amount, load)
	}

	rate := "the highest rate was not measured (add max to --rate)"
	if heaviest.rate == 0 {
		ratio := j.ratio(heaviest.row(subject), heaviest.row(peer), heaviest.rankBy)
		result.RateRatio = &ratio
		switch percent := 100 * (ratio.Median - 1); {
		case tooFew:
			rate = fmt.Sprintf("changes the highest rate by %s%%", signed(percent))
		case !ratio.BeyondNoise:
			rate = fmt.Sprintf("leaves the highest rate within the noise (%s%% to %s%%)", signed(100*(ratio.Low-1)), signed(100*(ratio.High-1)))
		case percent > 0:
			rate = fmt.Sprintf("raises the highest rate by %s%%", harness.Number(percent))
		default:
			rate = fmt.Sprintf("lowers the highest rate by %s%%", harness.Number(-percent))
		}
		if noted(heaviest, meter.GeneratorBusyNote) {
			rate += ", though the generator limited that rate"
		}
	}
	result.Text = fmt.Sprintf("%s %s, and %s", name, latency, rate)
	if tooFew {
		result.Text += fmt.Sprintf("; telling that from noise takes at least %d rounds", j.roundsFor(0))
	}
	result.Text += "."
	return result
}

func signed(value float64) string {
	if value > 0 {
		return "+" + harness.Number(value)
	}
	return harness.Number(value)
}
