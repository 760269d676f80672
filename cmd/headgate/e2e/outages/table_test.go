//go:build interop

package outages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// A result is what one outage did to one client.
type result struct {
	outage  outage
	library library
	route   route

	sent     int
	failures []string // the library's reason for each record that it gave up on
	lost     int      // acknowledged and not stored
	doubled  int      // stored more than once
	errors   []string // all else that the library reported
	recovery time.Duration
	log      string // the end of the library's, where it names the errors that it retried
}

// newResult accounts for a client's records from a number on. copies says how often each number is stored.
func newResult(o outage, c *client, first int, copies map[int]int, recovery time.Duration) result {
	r := result{outage: o, library: c.library, route: c.route, errors: c.takeErrors(), recovery: recovery, log: c.endOfLog()}
	for index, record := range c.since(first) {
		r.sent++
		stored := copies[first+index]
		switch {
		case !record.acknowledged:
			r.failures = append(r.failures, record.failure)
		case stored == 0:
			r.lost++
		}
		if stored > 1 {
			r.doubled++
		}
	}
	return r
}

// mayFail reports whether the library's defaults give up on records in this outage.
func (r result) mayFail() bool { return r.library.givesUp && r.outage.effect != hangs }

// mayLose reports whether the library's defaults call a record acknowledged that this outage can still take.
func (r result) mayLose() bool {
	return r.library.acks == acksNone || r.library.acks == acksLeader && r.outage.effect == failsOver
}

type table []result

// direct returns the result that one through Headgate is held against. It is missing if its site did not run.
func (t table) direct(proxied result) (result, bool) {
	index := slices.IndexFunc(t, func(r result) bool {
		return r.outage.name == cmp.Or(proxied.outage.like, proxied.outage.name) &&
			r.library.name == proxied.library.name && r.route.protocol == proxied.route.protocol && !r.route.proxied
	})
	if index < 0 {
		return result{}, false
	}
	return t[index], true
}

// faults returns each way in which a client fared worse through Headgate. A missing direct result excuses nothing.
func (t table) faults() (faults []string) {
	for _, r := range t {
		if !r.route.proxied {
			continue
		}
		direct, _ := t.direct(r)
		report := func(count int, what string) {
			faults = append(faults, fmt.Sprintf("%s: %s (%v): %d of %d records %s\n%s", r.outage.name, r.library.name, r.route, count, r.sent, what, r.log))
		}
		if len(r.failures) > 0 && len(direct.failures) == 0 && !r.mayFail() {
			report(len(r.failures), "failed, and none directly; the first with: "+r.failures[0])
		}
		if r.lost > 0 && !r.mayLose() {
			report(r.lost, "were acknowledged and are not stored")
		}
		if r.doubled > 0 && r.library.idempotent {
			report(r.doubled, "are stored twice")
		}
	}
	return faults
}

func (t table) String() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "outage\tprotocol\tlibrary\tsent\tfailed\tlost\tdoubled\tother errors\tseconds to resume")
	for _, r := range t {
		if !r.route.proxied {
			continue
		}
		direct, found := t.direct(r)
		fmt.Fprintf(columns, "%s\t%s\t%s", r.outage.name, r.route.protocol, r.library.name)
		directly := direct.figures()
		for index, figure := range r.figures() {
			if found {
				fmt.Fprintf(columns, "\t%d / %d", directly[index], figure)
			} else {
				fmt.Fprintf(columns, "\t- / %d", figure)
			}
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush() // A strings.Builder takes everything.
	return text.String()
}

func (r result) figures() []int {
	return []int{r.sent, len(r.failures), r.lost, r.doubled, len(r.errors), int(r.recovery.Round(time.Second).Seconds())}
}
