package top

import (
	"cmp"
	"slices"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

// sum makes one report of consecutive ones. What is a state and not a count comes from the latest.
func sum(reports []*activity.Report) *activity.Report {
	latest := reports[len(reports)-1]
	total := &activity.Report{Time: latest.Time}
	for _, report := range reports {
		total.Seconds += report.Seconds
		total.Total.Add(report.Total)
	}
	total.Server = meanLoad(reports)

	total.Clients = sumTable(reports, func(r *activity.Report) activity.Table[activity.Client] { return r.Clients },
		func(c *activity.Client) (activity.Identity, *activity.Counts) { return c.Identity, &c.Counts }, mergeClients)
	total.Topics = sumTable(reports, func(r *activity.Report) activity.Table[activity.Topic] { return r.Topics },
		func(t *activity.Topic) (string, *activity.Counts) { return t.Name, &t.Counts },
		func(row, _ *activity.Topic) {})
	total.Brokers = sumTable(reports, func(r *activity.Report) activity.Table[activity.Broker] { return r.Brokers },
		func(b *activity.Broker) (int32, *activity.Counts) { return b.Node, &b.Counts }, nil)
	total.Connections = sumTable(reports, func(r *activity.Report) activity.Table[activity.Connection] { return r.Connections },
		func(c *activity.Connection) (uint64, *activity.Counts) { return c.ID, &c.Counts }, nil)
	return total
}

// mergeClients adds an older row to a client's. With none, it clears what was true only of the row's own moment.
func mergeClients(row, older *activity.Client) {
	if older == nil {
		row.Connections = 0
		return
	}
	row.Closed += older.Closed
	row.LastError, row.DroppedVersion = cmp.Or(row.LastError, older.LastError), cmp.Or(row.DroppedVersion, older.DroppedVersion)
}

// sumTable adds up the rows that have the same key. Without merge, a row that the latest report lacks is gone, and counts in Rest.
func sumTable[Row activity.Client | activity.Topic | activity.Broker | activity.Connection, Key comparable](
	reports []*activity.Report, tableOf func(*activity.Report) activity.Table[Row],
	open func(*Row) (Key, *activity.Counts), merge func(row, older *Row),
) activity.Table[Row] {
	total := activity.Table[Row]{Rows: []Row{}, Omitted: tableOf(reports[len(reports)-1]).Omitted}
	places := map[Key]int{}
	for i, report := range slices.Backward(reports) {
		table, isLatest := tableOf(report), i == len(reports)-1
		total.Rest.Add(table.Rest)
		for _, row := range table.Rows {
			key, counts := open(&row)
			switch place, known := places[key]; {
			case known:
				_, into := open(&total.Rows[place])
				into.Add(*counts)
				if merge != nil {
					merge(&total.Rows[place], &row)
				}
			case !isLatest && merge == nil:
				total.Rest.Add(*counts)
			default:
				counts.Errors = slices.Clone(counts.Errors) // Add writes to them
				if !isLatest {
					merge(&row, nil)
				}
				places[key], total.Rows = len(total.Rows), append(total.Rows, row)
			}
		}
	}
	slices.SortStableFunc(total.Rows, func(a, b Row) int {
		_, first := open(&a)
		_, second := open(&b)
		return cmp.Compare(second.Requests, first.Requests)
	})
	return total
}

// meanLoad returns the latest state of the server, with its shares of time averaged.
func meanLoad(reports []*activity.Report) activity.Server {
	server := reports[len(reports)-1].Server
	loops, pools := make([]float64, len(server.LoopsBusy)), slices.Clone(server.Pools)
	// A reload can change the number of loops.
	reports = slices.DeleteFunc(slices.Clone(reports), func(r *activity.Report) bool {
		return len(r.Server.LoopsBusy) != len(loops) || len(r.Server.Pools) != len(pools)
	})
	mean := func(of func(*activity.Server) float64) float64 {
		var weighted, seconds float64
		for _, report := range reports {
			weighted, seconds = weighted+of(&report.Server)*report.Seconds, seconds+report.Seconds
		}
		return weighted / seconds
	}
	for i := range loops {
		loops[i] = mean(func(s *activity.Server) float64 { return s.LoopsBusy[i] })
	}
	for i := range pools {
		pools[i].Depleted = mean(func(s *activity.Server) float64 { return s.Pools[i].Depleted })
	}
	server.LoopsBusy, server.Pools, server.WorkersBusy = loops, pools, mean(func(s *activity.Server) float64 { return s.WorkersBusy })
	return server
}
