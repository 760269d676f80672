package top

import (
	"slices"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/advice"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

// trendSeconds is how far back plots go. With the server's limit on rows, it bounds a history's memory.
const trendSeconds = 60

// A history is the recent reports of one stream.
type history struct {
	window   int
	filtered bool               // by the server
	reports  []*activity.Report // the last window of them, oldest first
	moments  []moment           // the last trendSeconds
}

// A moment is what plots need of one report.
type moment map[rowKey]point

type point [measureCount]float32

// totalKey is that of the whole server.
var totalKey = rowKey{name: "total"}

func (h *history) add(report *activity.Report) {
	now := moment{totalKey: pointOf(&report.Total, report.Seconds)}
	for _, v := range views {
		for _, r := range v.rows(report) {
			if p := pointOf(&r.Counts, report.Seconds); p != (point{}) {
				now[r.key] = p
			}
		}
	}
	h.reports, h.moments = appendWithin(h.reports, report, h.window), appendWithin(h.moments, now, trendSeconds)
}

func (h *history) full() bool { return len(h.reports) == h.window }

// appendWithin returns a new slice, so that a snapshot can keep the old.
func appendWithin[T any](values []T, value T, limit int) []T {
	return slices.Concat(values[max(0, len(values)+1-limit):], []T{value})
}

// A snapshot is everything that one screen shows. It is immutable.
type snapshot struct {
	*activity.Report                 // the sum of a window
	Advice           []advice.Advice `json:"advice"`

	moments  []moment
	filtered bool
}

func (h *history) snapshot(kickCommand string) *snapshot {
	total := sum(h.reports)
	return &snapshot{
		Report: total, moments: h.moments, filtered: h.filtered,
		Advice: advice.From(advice.Evidence{Report: total, Parts: h.reports, KickCommand: kickCommand}),
	}
}

// trend returns a row's measure in each of the last seconds, oldest first.
func (s *snapshot) trend(key rowKey, m measure, seconds int) []float64 {
	var values []float64
	for _, past := range s.moments[max(0, len(s.moments)-seconds):] {
		values = append(values, float64(past[key][m]))
	}
	return values
}
