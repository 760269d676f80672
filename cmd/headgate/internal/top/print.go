package top

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

const (
	// overviewRows is how many rows of each table are printed, unless one view was asked for.
	overviewRows = 10
	// unlimitedWidth stands for the width of output that is no terminal.
	unlimitedWidth = 1 << 16
)

var trailingSpace = regexp.MustCompile(" +(\x1b\\[m)?$")

// PrintJSON writes a line for each window, or for the first only. The windows leave no gap.
func PrintJSON(ctx context.Context, options Options, output io.Writer, once bool) error {
	var failure error
	err := options.eachWindow(ctx, options.Filter, func(s *snapshot) bool {
		var line []byte
		if line, failure = json.Marshal(s); failure == nil {
			_, failure = output.Write(append(printable.JSON(line), '\n'))
		}
		return failure == nil && !once
	})
	if ctx.Err() != nil && !once {
		return nil // A signal is how a stream ends.
	}
	return cmp.Or(failure, err)
}

// PrintOnce writes the advice and the tables of one window. The width is the terminal's, or 0.
func PrintOnce(ctx context.Context, options Options, output io.Writer, width int) error {
	// The server filters only if it cuts a table, since its filter hides rows from the advice too.
	var match string
	if options.Filter != "" {
		err := options.Server.Watch(ctx, "", func(r *activity.Report) bool {
			if r.Clients.Omitted+r.Topics.Omitted+r.Connections.Omitted > 0 {
				match = options.Filter
			}
			return false
		})
		if err != nil {
			return err
		}
	}
	var first *snapshot
	if err := options.eachWindow(ctx, match, func(s *snapshot) bool { first = s; return false }); err != nil {
		return err
	}
	_, err := lipgloss.Fprint(output, first.text(options, cmp.Or(width, unlimitedWidth)))
	return err
}

func (o Options) eachWindow(ctx context.Context, match string, each func(*snapshot) bool) error {
	past := o.newHistory(match)
	return o.Server.Watch(ctx, match, func(report *activity.Report) bool {
		if past.add(report); !past.full() {
			return true
		}
		s := past.snapshot(o.KickCommand)
		past = o.newHistory(match)
		return each(s)
	})
}

func (s *snapshot) text(options Options, width int) string {
	lines := []string{s.title(options.Server.Address) + faint.Render(" · ") + "over " + figure.Age(s.Seconds+0.5)}
	lines = append(append(lines, s.totals(min(width, 54+3*len(s.moments)))...), "")
	for _, a := range s.Advice {
		lines = append(append(lines, findingLines(a, width)...), remedyLines(a, width)...)
		if a.Command != "" {
			lines = append(lines, "  "+accent.Render(a.Command)) // The terminal wraps it, and it is still one line to copy.
		}
	}
	if len(s.Advice) == 0 {
		lines = append(lines, s.allQuiet())
	}
	for _, v := range views {
		if v.name == options.View || options.View == "" && v.name != "connections" {
			lines = append(lines, s.tableText(v, options, width)...)
		}
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(trailingSpace.ReplaceAllString(line, "$1") + "\n")
	}
	return text.String()
}

func (s *snapshot) tableText(v *view, options Options, width int) []string {
	t := newTable(s, v, options.Filter, v.orderBy(options.Sort), width)
	if len(t.rows) == 0 {
		if options.View == "" && v != views[0] {
			return nil
		}
		return []string{"", v.whyEmpty(options.Filter)}
	}
	rows := t.rows
	if options.View == "" && v.name != "brokers" {
		rows = rows[:min(len(rows), overviewRows)]
	}
	lines := append([]string{"", t.heading()}, t.lines(rows, nil)...)
	if more := len(t.rows) - len(rows); more > 0 {
		lines = append(lines, faint.Render(fmt.Sprintf("and %d more; --view %s prints them", more, v.name)))
	}
	if rest := s.restLine(v); rest != "" && options.Filter == "" {
		lines = append(lines, faint.Render(rest+"; --filter finds them"))
	}
	return lines
}

func (v *view) whyEmpty(filter string) string {
	if filter != "" {
		return "No row matches the filter."
	}
	return v.empty
}
