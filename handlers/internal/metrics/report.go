package metrics

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

// maxRows is the most that a table of a report has.
const maxRows = 1000

// Report returns the rows that hold a text, in any case, up to the limit. It leaves [activity.Server] empty.
// Its lists of errors are shared with other reports, and must not be changed.
func (s *Sample) Report(match string) activity.Report {
	report, match := s.report, strings.ToLower(match)
	report.Clients = narrow(report.Clients, match, func(row *activity.Client) rowView {
		return rowView{&row.Counts, &row.Trouble, [5]string{row.Principal, row.ClientID, row.Software, row.Address}, 0}
	})
	report.Topics = narrow(report.Topics, match, func(row *activity.Topic) rowView {
		return rowView{counts: &row.Counts, names: [5]string{row.Name}}
	})
	report.Brokers = narrow(report.Brokers, match, func(row *activity.Broker) rowView {
		return rowView{counts: &row.Counts, names: [5]string{strconv.Itoa(int(row.Node)), row.Address, row.Failure}}
	})
	report.Connections = narrow(report.Connections, match, func(row *activity.Connection) rowView {
		return rowView{&row.Counts, &row.Trouble, [5]string{row.Principal, row.ClientID, row.Software, row.Address, row.Listener}, row.OldestSeconds}
	})
	return report
}

// rowView is what all kinds of row have.
type rowView struct {
	counts  *activity.Counts
	trouble *activity.Trouble // may be nil
	names   [5]string
	oldest  float64
}

func (v rowView) holds(match string) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), match) }
	return match == "" || slices.ContainsFunc(v.names[:], has) ||
		slices.ContainsFunc(v.counts.Errors, func(e activity.ErrorCount) bool { return has(e.Error) }) ||
		v.trouble != nil && v.trouble.LastError != nil && has(v.trouble.LastError.Error)
}

// standsOut reports whether a row must survive the cut, however quiet it is.
func (v rowView) standsOut() bool {
	const stuckSeconds, recentSeconds = 1, 60
	return len(v.counts.Errors) > 0 || v.counts.Throttled > 0 || v.oldest > stuckSeconds ||
		v.trouble != nil && (v.trouble.DroppedVersion != "" || v.trouble.LastError != nil && v.trouble.LastError.AgeSeconds < recentSeconds)
}

// narrow gives up to half of the table to rows that stand out, and the rest to the busiest.
func narrow[Row activity.Client | activity.Topic | activity.Broker | activity.Connection](
	all activity.Table[Row], match string, view func(*Row) rowView,
) activity.Table[Row] {
	// requestWeight ranks a flood of small requests with a stream of large ones: it is what a request costs, in bytes.
	const requestWeight = 4096
	type ranked struct {
		index     int
		load      int64
		standsOut bool
	}
	table := activity.Table[Row]{Rows: []Row{}}
	table.Rest.Add(all.Rest)
	omit := func(index int) {
		table.Omitted++
		table.Rest.Add(*view(&all.Rows[index]).counts)
	}
	var matching []ranked
	reserved := 0
	for index := range all.Rows {
		row := view(&all.Rows[index])
		if !row.holds(match) {
			omit(index)
			continue
		}
		matching = append(matching, ranked{index, row.counts.BytesIn + row.counts.BytesOut + requestWeight*row.counts.Requests, row.standsOut()})
		if row.standsOut() {
			reserved = min(reserved+1, maxRows/2)
		}
	}
	slices.SortFunc(matching, func(a, b ranked) int { return cmp.Or(cmp.Compare(b.load, a.load), cmp.Compare(a.index, b.index)) })
	for _, row := range matching {
		if row.standsOut && reserved > 0 {
			reserved--
		}
		if len(table.Rows)+reserved < maxRows {
			table.Rows = append(table.Rows, all.Rows[row.index])
		} else {
			omit(row.index)
		}
	}
	return table
}
