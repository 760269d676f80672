package top

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

func TestSumKeepsEveryCountAndTheLatestState(t *testing.T) {
	counts := func(n int64) activity.Counts {
		return activity.Counts{Requests: n, Errors: []activity.ErrorCount{{API: "Produce", Error: "E", Count: n}}}
	}
	stays, leaves := activity.Identity{ClientID: "stays"}, activity.Identity{ClientID: "leaves"}
	older := &activity.Report{Seconds: 1, Total: counts(13), Server: activity.Server{LoopsBusy: []float64{1}, WorkersBusy: 1}}
	older.Clients.Rows = []activity.Client{{Identity: leaves, Connections: 1, Counts: counts(10)}, {Identity: stays, Connections: 5, Closed: 1, Counts: counts(3)}}
	older.Connections.Rows = []activity.Connection{{ID: 1, Counts: counts(10)}, {ID: 2, Counts: counts(3)}}
	latest := &activity.Report{Seconds: 3, Total: counts(4), Server: activity.Server{LoopsBusy: []float64{0}}}
	latest.Clients.Rows = []activity.Client{{Identity: stays, Connections: 2, Closed: 3, Counts: counts(4)}}
	latest.Connections.Rows = []activity.Connection{{ID: 2, AgeSeconds: 9, Counts: counts(4)}}
	reports := []*activity.Report{older, latest}
	before, _ := json.Marshal(reports)

	got := sum(reports)
	after, _ := json.Marshal(reports)
	for what, pair := range map[string][2]any{
		"total":   {[]any{got.Seconds, got.Total}, []any{4.0, counts(17)}},
		"load":    {[]float64{got.Server.LoopsBusy[0], got.Server.WorkersBusy}, []float64{0.25, 0.25}},
		"clients": {got.Clients.Rows, []activity.Client{{Identity: leaves, Counts: counts(10)}, {Identity: stays, Connections: 2, Closed: 4, Counts: counts(7)}}},
		"connections": {got.Connections, activity.Table[activity.Connection]{
			Rows: []activity.Connection{{ID: 2, AgeSeconds: 9, Counts: counts(7)}}, Rest: counts(10),
		}},
		"the parts, which the next window uses again": {string(after), string(before)},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %+v, want %+v", what, pair[0], pair[1])
		}
	}
}

func TestHistoryIsBounded(t *testing.T) {
	past := history{window: 5}
	for second := range 3 * trendSeconds {
		past.add(&activity.Report{Seconds: 1, Total: activity.Counts{Requests: int64(second)}})
	}
	trend := past.snapshot("").trend(totalKey, requestRate, 1000)
	if len(past.reports) != 5 || len(trend) != trendSeconds || trend[trendSeconds-1] != 3*trendSeconds-1 {
		t.Errorf("%d reports, and the trend %v", len(past.reports), trend)
	}
}
