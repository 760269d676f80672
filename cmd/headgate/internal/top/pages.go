package top

import (
	"fmt"
	"slices"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/advice"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
)

const labelWidth = 12

// field wraps a value beside its label. An empty value has no lines.
func (m *model) field(label, value string) (lines []string) {
	if value == "" {
		return nil
	}
	for _, line := range wrap(value, m.width-labelWidth-2) {
		lines, label = append(lines, " "+accent.Render(padRight(label, labelWidth))+" "+line), ""
	}
	return lines
}

// details shows all that is known of the selected row, whatever the table has room for.
func (m *model) details() []string {
	if m.placeOfFollowed() < 0 {
		return []string{"", "  " + faint.Render("It is gone.")}
	}
	r, v := m.selected(), views[m.view]
	lines := slices.Concat(
		m.field(v.subject, r.name),
		m.field("principal", r.principal), m.field("software", r.software), m.field("address", r.address),
		m.field("state", r.state), m.field("failure", r.failure))
	lines = slices.Concat(lines, m.facts(r, v), m.plots(r, v))
	for _, counted := range r.Errors {
		if counted.Count > 0 {
			lines = append(lines, m.field("error", fmt.Sprintf("%d × %s from %s", counted.Count, counted.Error, counted.API))...)
		}
	}
	lines = slices.Concat(lines, m.field("last error", r.lastError), m.field("old request", r.dropped))
	if r.kicked.Address == "" {
		return lines
	}
	if command := commandLines(advice.Kick(m.options.KickCommand, r.kicked), m.width); command != nil {
		lines = slices.Concat(lines, []string{" To disconnect it:"}, command)
	}
	return lines
}

func (m *model) facts(r *row, v *view) (lines []string) {
	add := func(label string, applies bool, format string, arguments ...any) {
		if applies {
			lines = append(lines, m.field(label, fmt.Sprintf(format, arguments...))...)
		}
	}
	add("connection", r.listener != "", "to %s, broker %s, open for %s", r.listener, nodeName(r.node), figure.Age(r.age))
	add("connections", v.name == "brokers", "%d", r.connections)
	add("connections", v.name == "clients", "%d open, %d closed in the last %s", r.connections, r.closed, figure.Age(r.seconds+0.5))
	add("in flight", r.Pending > 0, "%s, the oldest for %s", figure.Plural(r.Pending, "request"), figure.Seconds(r.OldestSeconds))
	add("records", r.Produces > 0, "%s a second, %s in each Produce request", figure.Count(figure.Ratio(r.Records, r.seconds)), cell(recordsColumn, r))
	add("slowest", r.Timed > 0, "%s", figure.Seconds(r.MaxLatencySeconds))
	add("throttled", r.Throttled > 0, "%s, for %s in all", figure.Plural(int(r.Throttled), "response"), figure.Seconds(r.ThrottleSeconds))
	return lines
}

// plots draws each measure on a scale of its own.
func (m *model) plots(r *row, v *view) (lines []string) {
	const valueWidth, peakWidth = 6, len(" peak 999ms ")
	width := max(0, min(trendSeconds, m.width-labelWidth-valueWidth-peakWidth-3))
	for measure := range measureCount {
		if v.name == "errors" && measure != errorRate {
			continue
		}
		trend, format := m.shown().trend(r.key, measure, width), measures[measure].format
		lines = append(lines, fmt.Sprintf(" %s %s %s %s", accent.Render(padRight(measures[measure].label, labelWidth)),
			padRight(format(measure.of(&r.Counts, r.seconds)), valueWidth), accent.Render(plot(trend, peak(trend), width)), faint.Render("peak "+format(peak(trend)))))
	}
	return lines
}

func (m *model) allAdvice() (lines []string) {
	for _, a := range m.shown().Advice {
		lines = append(append(lines, ""), adviceLines(a, m.width)...)
	}
	if lines == nil {
		return []string{"", m.shown().allQuiet()}
	}
	return lines
}

func (m *model) help() (lines []string) {
	for _, key := range keyHelp {
		lines = append(lines, m.field(key[0], key[1])...)
	}
	lines = append(lines, "")
	for _, c := range views[m.view].columns {
		lines = append(lines, m.field(c.title, c.help)...)
	}
	return slices.Concat(lines, m.field("loops", "how busy the event loops are, with a bar for each"),
		m.field("■ ▲", "advice on a fault that clients meet, and a hint"))
}
