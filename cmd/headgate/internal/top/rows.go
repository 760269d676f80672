package top

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/advice"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

// maxNameLength is how many characters of a name are shown, however wide the terminal. A topic has at most 249.
const maxNameLength = 256

// A rowKey follows a row from one report to the next. It holds clients' text as it came, and is never shown.
type rowKey struct {
	view     string
	identity activity.Identity
	name     string
}

// A row is one line of any view. Its strings are safe to show, and those that its view lacks are empty.
type row struct {
	key                                rowKey
	name, principal, software, address string
	listener, api, state               string
	failure, lastError, dropped        string
	kicked                             activity.Identity // whom a kick names, as it came; empty if the row is no client's
	node                               int32
	connections, closed                int
	seconds, age                       float64
	troubled                           bool
	activity.InFlight
	activity.Counts
}

func shown(text string) string { return printable.Name(text, maxNameLength) }

func newRow(key rowKey, name string, counts activity.Counts, seconds float64) row {
	r := row{key: key, name: name, Counts: counts, seconds: seconds}
	r.Errors = slices.Clone(counts.Errors)
	slices.SortStableFunc(r.Errors, func(a, b activity.ErrorCount) int { return cmp.Compare(b.Count, a.Count) })
	for i, counted := range r.Errors {
		r.Errors[i].API, r.Errors[i].Error = shown(counted.API), shown(counted.Error)
		r.troubled = r.troubled || !advice.Routine(counted.API, counted.Error)
	}
	return r
}

func clientRow(key rowKey, counts activity.Counts, trouble activity.Trouble, seconds float64) row {
	who := key.identity
	r := newRow(key, cmp.Or(shown(who.ClientID), "(no id)"), counts, seconds)
	r.principal, r.software, r.address, r.kicked = shown(who.Principal), shown(who.Software), shown(who.Address), who
	r.dropped = shown(trouble.DroppedVersion)
	if last := trouble.LastError; last != nil && !advice.Routine(last.API, last.Error) {
		r.lastError = fmt.Sprintf("%s from %s, %s ago", shown(last.Error), shown(last.API), figure.Age(last.AgeSeconds))
	}
	return r
}

func clientRows(report *activity.Report) (rows []row) {
	for _, c := range report.Clients.Rows {
		r := clientRow(rowKey{view: "clients", identity: c.Identity}, c.Counts, c.Trouble, report.Seconds)
		r.connections, r.closed = c.Connections, c.Closed
		rows = append(rows, r)
	}
	return rows
}

func topicRows(report *activity.Report) (rows []row) {
	for _, t := range report.Topics.Rows {
		rows = append(rows, newRow(rowKey{view: "topics", name: t.Name}, shown(t.Name), t.Counts, report.Seconds))
	}
	return rows
}

func nodeName(node int32) string {
	if node == activity.BootstrapNode {
		return "any"
	}
	return strconv.Itoa(int(node))
}

func brokerRows(report *activity.Report) (rows []row) {
	for _, b := range report.Brokers.Rows {
		r := newRow(rowKey{view: "brokers", name: nodeName(b.Node)}, nodeName(b.Node), b.Counts, report.Seconds)
		r.node, r.address, r.failure, r.connections, r.InFlight = b.Node, shown(b.Address), shown(b.Failure), b.Connections, b.InFlight
		switch {
		case b.Node == activity.BootstrapNode:
			r.address = "(bootstrap)"
		case b.Failure != "":
			r.state, r.troubled = "DOWN", true
		case b.OldestSeconds >= advice.StalledSeconds:
			r.state, r.troubled = "STALLED", true
		default:
			r.state = "up"
		}
		rows = append(rows, r)
	}
	return rows
}

func connectionRows(report *activity.Report) (rows []row) {
	for _, c := range report.Connections.Rows {
		r := clientRow(rowKey{view: "connections", identity: c.Identity, name: strconv.FormatUint(c.ID, 10)}, c.Counts, c.Trouble, report.Seconds)
		r.kicked = activity.Identity{ClientID: c.ClientID, Address: net.JoinHostPort(c.Address, strconv.Itoa(int(c.Port)))}
		r.address, r.listener, r.node, r.age, r.InFlight = shown(r.kicked.Address), shown(c.Listener), c.Node, c.AgeSeconds, c.InFlight
		rows = append(rows, r)
	}
	return rows
}

// errorRows has a row for each error of each client. A client's last error stays after its count has
// fallen to zero, unless it is one that passes and the client has gone on without it.
func errorRows(report *activity.Report) (rows []row) {
	add := func(c activity.Client, counted activity.ErrorCount) *row {
		key := rowKey{view: "errors", identity: c.Identity, name: counted.API + " " + counted.Error}
		r := clientRow(key, activity.Counts{Errors: []activity.ErrorCount{counted}}, c.Trouble, report.Seconds)
		r.api, r.troubled = shown(counted.API), r.troubled && counted.Count > 0
		rows = append(rows, r)
		return &rows[len(rows)-1]
	}
	for _, c := range report.Clients.Rows {
		for _, counted := range c.Errors {
			add(c, counted)
		}
		last := c.LastError
		if len(c.Errors) == 0 && last != nil && !advice.Routine(last.API, last.Error) && (c.Requests == 0 || !advice.Passes(last.Error)) {
			add(c, activity.ErrorCount{API: last.API, Error: last.Error}).age = last.AgeSeconds
		}
	}
	for _, counted := range report.Clients.Rest.Errors {
		add(activity.Client{}, counted).name = "(others)"
	}
	return rows
}

// commonestError returns its name, or nothing.
func (r *row) commonestError() string {
	if len(r.Errors) == 0 {
		return ""
	}
	return r.Errors[0].Error
}

// matches looks for lower-case text in a row's names, address and errors, both as they are shown and as they came.
func (r *row) matches(text string) bool {
	fields := []string{r.name, r.principal, r.software, r.address, r.listener, r.state, r.failure, r.lastError, r.dropped, r.key.identity.ClientID}
	for _, counted := range r.Errors {
		fields = append(fields, counted.Error, counted.API)
	}
	return slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(strings.ToLower(field), text) })
}
