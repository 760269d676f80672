package top

import (
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

// A measure is a figure that any counts give, and that can be plotted.
type measure int

const (
	requestRate measure = iota
	bytesInRate
	bytesOutRate
	meanLatency
	errorRate
	measureCount
)

var measures = [measureCount]struct {
	label  string
	format func(float64) string
}{
	requestRate: {"requests/s", figure.Count}, bytesInRate: {"in/s", figure.Bytes}, bytesOutRate: {"out/s", figure.Bytes},
	meanLatency: {"latency", figure.Seconds}, errorRate: {"errors/s", figure.Count},
}

func (m measure) of(counts *activity.Counts, seconds float64) float64 {
	switch m {
	case requestRate:
		return figure.Ratio(counts.Requests, seconds)
	case bytesInRate:
		return figure.Ratio(counts.BytesIn, seconds)
	case bytesOutRate:
		return figure.Ratio(counts.BytesOut, seconds)
	case meanLatency:
		return figure.Ratio(counts.LatencySeconds, counts.Timed)
	default:
		var errors int64
		for _, counted := range counts.Errors {
			errors += counted.Count
		}
		return figure.Ratio(errors, seconds)
	}
}

func pointOf(counts *activity.Counts, seconds float64) (p point) {
	for m := range measureCount {
		p[m] = float32(m.of(counts, seconds))
	}
	return p
}
