package top

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

// A view is one table.
type view struct {
	name    string
	subject string // what a row's name is
	empty   string // what to say when it has no rows
	rows    func(*activity.Report) []row
	rest    func(*activity.Report) (omitted int, counts activity.Counts)
	sort    string // the key of the column that it starts with
	// columns are in their order on the screen. Where room is short, those earlier in wanted stay.
	columns, wanted []*column
}

// A column has either text, or a value and a format for it, or else it is the plot.
type column struct {
	title, key, help string

	text  func(*row) string
	least int // the width to which text may be cut

	value   func(*row) float64 // orders the rows, also beside text
	format  func(float64) string
	measure measure // what the plot shows while this column orders the rows
}

func textColumn(title, key string, least int, text func(*row) string) *column {
	return &column{title: title, key: key, least: least, text: text}
}

func measureColumn(title, key string, m measure, help string) *column {
	value := func(r *row) float64 { return m.of(&r.Counts, r.seconds) }
	return &column{title: title, key: key, help: help, measure: m, format: measures[m].format, value: value}
}

func whole(value float64) string { return strconv.Itoa(int(value)) }

func rowName(r *row) string { return r.name }

var (
	clientColumn    = textColumn("CLIENT", "name", 14, rowName)
	topicColumn     = textColumn("TOPIC", "name", 20, rowName)
	principalColumn = textColumn("PRINCIPAL", "principal", 12, func(r *row) string { return strings.TrimPrefix(r.principal, "User:") })
	softwareColumn  = textColumn("SOFTWARE", "software", 14, func(r *row) string { return r.software })
	addressColumn   = textColumn("ADDRESS", "address", 21, func(r *row) string { return r.address })
	listenerColumn  = textColumn("LISTENER", "listener", 10, func(r *row) string { return r.listener })
	stateColumn     = textColumn("STATE", "state", 7, func(r *row) string { return r.state })
	apiColumn       = textColumn("API", "api", 12, func(r *row) string { return r.api })
	errorColumn     = textColumn("ERROR", "error", 26, (*row).commonestError)
	brokerColumn    = &column{
		title: "BROKER", key: "broker", least: 6,
		text: func(r *row) string { return nodeName(r.node) }, value: func(r *row) float64 { return float64(r.node) },
	}
	trendColumn = &column{title: "TREND", least: 8, help: "each second of the sorted figure, on one scale for all rows"}

	requestsColumn = measureColumn("REQ/S", "requests", requestRate, "requests a second")
	inColumn       = measureColumn("IN/S", "in", bytesInRate, "bytes a second from clients; K, M and G are powers of 1,024")
	outColumn      = measureColumn("OUT/S", "out", bytesOutRate, "bytes a second to clients")
	latencyColumn  = measureColumn("LATENCY", "latency", meanLatency, "the mean, without requests that wait on purpose, as Fetch does")
	errorsColumn   = measureColumn("ERR/S", "errors", errorRate, "responses a second that hold an error code")
	recordsColumn  = &column{
		title: "REC/REQ", key: "records", help: "records in a Produce request", format: figure.Count,
		value: func(r *row) float64 { return figure.Ratio(r.Records, r.Produces) },
	}
	worstColumn = &column{
		title: "MAX", key: "max", help: "the longest latency", format: figure.Seconds, measure: meanLatency,
		value: func(r *row) float64 { return r.MaxLatencySeconds },
	}
	throttleColumn = &column{
		title: "THROTTLE", key: "throttle", help: "the wait that quotas asked for, in each second", format: figure.Seconds,
		value: func(r *row) float64 { return figure.Ratio(r.ThrottleSeconds, r.seconds) },
	}
	connectionsColumn = &column{
		title: "CONNS", key: "connections", help: "open connections of clients", format: whole,
		value: func(r *row) float64 { return float64(r.connections) },
	}
	pendingColumn = &column{
		title: "WAITING", key: "waiting", help: "requests in flight to a broker", format: whole,
		value: func(r *row) float64 { return float64(r.Pending) },
	}
	oldestColumn = &column{
		title: "OLDEST", key: "oldest", help: "the age of the oldest of those, leaving out long polls", format: figure.Seconds,
		value: func(r *row) float64 { return r.OldestSeconds },
	}
	ageColumn = &column{
		title: "AGE", key: "age", help: "of a connection, or of an error that has not come again", format: figure.Age,
		value: func(r *row) float64 { return r.age },
	}
)

var views = []*view{
	{
		name: "clients", subject: "client id", empty: "No client is connected.", rows: clientRows, sort: "requests",
		rest: func(r *activity.Report) (int, activity.Counts) { return r.Clients.Omitted, r.Clients.Rest },
		columns: []*column{
			clientColumn, principalColumn, softwareColumn, addressColumn, connectionsColumn, requestsColumn, trendColumn,
			inColumn, outColumn, recordsColumn, latencyColumn, worstColumn, throttleColumn, errorsColumn, errorColumn,
		},
		wanted: []*column{
			clientColumn, requestsColumn, errorsColumn, inColumn, outColumn, latencyColumn, addressColumn, trendColumn, recordsColumn,
			principalColumn, throttleColumn, connectionsColumn, softwareColumn, errorColumn, worstColumn,
		},
	},
	{
		name: "topics", subject: "topic", empty: "No topic is in use.", rows: topicRows, sort: "in",
		rest: func(r *activity.Report) (int, activity.Counts) { return r.Topics.Omitted, r.Topics.Rest },
		columns: []*column{
			topicColumn, requestsColumn, inColumn, trendColumn, outColumn, recordsColumn, latencyColumn, worstColumn, errorsColumn, errorColumn,
		},
		wanted: []*column{
			topicColumn, inColumn, outColumn, errorsColumn, requestsColumn, latencyColumn, trendColumn, recordsColumn, errorColumn, worstColumn,
		},
	},
	{
		name: "brokers", subject: "broker", empty: "No broker is known. The embedded log has none.", rows: brokerRows, sort: "broker",
		rest: func(r *activity.Report) (int, activity.Counts) { return r.Brokers.Omitted, r.Brokers.Rest },
		columns: []*column{
			brokerColumn, addressColumn, stateColumn, connectionsColumn, requestsColumn, trendColumn, inColumn, outColumn,
			latencyColumn, worstColumn, pendingColumn, oldestColumn, throttleColumn, errorsColumn, errorColumn,
		},
		wanted: []*column{
			brokerColumn, stateColumn, latencyColumn, oldestColumn, requestsColumn, errorsColumn, addressColumn, pendingColumn,
			trendColumn, inColumn, outColumn, connectionsColumn, worstColumn, throttleColumn, errorColumn,
		},
	},
	{
		name: "connections", subject: "client id", empty: "No client is connected.", rows: connectionRows, sort: "requests",
		rest: func(r *activity.Report) (int, activity.Counts) { return r.Connections.Omitted, r.Connections.Rest },
		columns: []*column{
			clientColumn, principalColumn, addressColumn, listenerColumn, brokerColumn, ageColumn, requestsColumn, trendColumn, inColumn,
			outColumn, recordsColumn, latencyColumn, pendingColumn, oldestColumn, throttleColumn, errorsColumn, errorColumn,
		},
		wanted: []*column{
			clientColumn, addressColumn, requestsColumn, errorsColumn, latencyColumn, inColumn, outColumn, brokerColumn, ageColumn,
			trendColumn, oldestColumn, pendingColumn, principalColumn, recordsColumn, throttleColumn, listenerColumn, errorColumn,
		},
	},
	{
		name: "errors", subject: "client id", empty: "No client has had an error.", rows: errorRows, sort: "errors",
		rest:    func(*activity.Report) (int, activity.Counts) { return 0, activity.Counts{} },
		columns: []*column{errorColumn, apiColumn, clientColumn, principalColumn, addressColumn, errorsColumn, trendColumn, ageColumn},
		wanted:  []*column{errorColumn, clientColumn, errorsColumn, apiColumn, ageColumn, addressColumn, trendColumn, principalColumn},
	},
}

// column returns nil if the view has none with that key.
func (v *view) column(key string) *column {
	if i := slices.IndexFunc(v.columns, func(c *column) bool { return c.key == key && key != "" }); i >= 0 {
		return v.columns[i]
	}
	return nil
}

// An order puts the largest figures first and text from A to Z, unless it is reversed.
type order struct {
	by       *column
	reversed bool
}

func (v *view) orderBy(key string) order { return order{by: cmp.Or(v.column(key), v.column(v.sort))} }

func (o order) descending() bool { return (o.by.text == nil) != o.reversed }

func (o order) compare(a, b *row) (result int) {
	if o.by.value != nil {
		result = cmp.Compare(o.by.value(a), o.by.value(b))
	} else {
		result = cmp.Compare(o.by.text(a), o.by.text(b))
	}
	if o.descending() {
		result = -result
	}
	// Equal rows keep their places from one second to the next.
	return cmp.Or(result, cmp.Compare(a.name, b.name), cmp.Compare(a.address, b.address), cmp.Compare(a.key.name, b.key.name))
}

// list returns the rows that match a filter, in order.
func (v *view) list(report *activity.Report, filter string, o order) (listed []*row) {
	rows, filter := v.rows(report), strings.ToLower(filter)
	for i := range rows {
		if filter == "" || rows[i].matches(filter) {
			listed = append(listed, &rows[i])
		}
	}
	slices.SortStableFunc(listed, o.compare)
	return listed
}
