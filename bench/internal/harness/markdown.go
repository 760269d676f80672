package harness

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Markdown returns the result as tables, padded so that they also read well on a terminal.
func (r Result) Markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "### %s\n\n", r.Name)
	writeTable(&text, r.table())
	if len(r.Verdicts) > 0 {
		writeTable(&text, goalTable(r.Verdicts))
	}
	if len(r.Comparisons) > 0 {
		cells := [][]string{{"Comparison", "Ratio", "Finding"}}
		for _, c := range r.Comparisons {
			cells = append(cells, []string{c.Metric.Title + ": " + c.Subject + " ÷ " + c.Against, c.Measured.withSpread(), c.finding()})
		}
		writeTable(&text, cells)
	}
	if remarks := r.remarks(); len(remarks) > 0 {
		fmt.Fprintf(&text, "- %s\n\n", strings.Join(remarks, "\n- "))
	}
	return text.String()
}

// A column shows one metric: its figure, or the median of its rounds with their spread.
type column struct {
	metric     Metric
	heading    string
	withSpread bool
}

// columns shows the spread only of the first metric and of those that a goal is about, to stay narrow. If such a metric
// also has an overall figure, each of the two gets a column.
func (r Result) columns() (columns []column) {
	for index, metric := range r.Metrics {
		compared := index == 0 || slices.ContainsFunc(r.Verdicts, func(verdict Verdict) bool { return verdict.Metric == metric })
		overall := slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Figures[metric.Key].Overall != nil })
		if compared && overall && r.Rounds > 1 {
			columns = append(columns, column{metric, "median round's " + metric.Title, true})
		}
		columns = append(columns, column{metric, metric.Title, compared && !overall})
	}
	return columns
}

// table returns the cells, headings first.
func (r Result) table() [][]string {
	columns, headings := r.columns(), []string{""}
	for _, column := range columns {
		headings = append(headings, column.heading)
	}
	cells := [][]string{headings}
	for _, row := range r.Rows {
		line := []string{row.Name}
		for _, column := range columns {
			switch figure := row.Figures[column.metric.Key]; {
			case !row.has(column.metric):
				line = append(line, "")
			case column.metric.Count:
				line = append(line, wholeNumber(figure.shown()))
			case column.withSpread:
				line = append(line, figure.withSpread())
			default:
				line = append(line, Number(figure.shown()))
			}
		}
		cells = append(cells, line)
	}
	return cells
}

func (r Result) remarks() []string {
	remarks := append([]string(nil), r.Remarks...)
	var notes []string
	rowsByNote := make(map[string][]string)
	for _, row := range r.Rows {
		for _, note := range row.Notes {
			if rowsByNote[note] == nil {
				notes = append(notes, note)
			}
			rowsByNote[note] = append(rowsByNote[note], row.Name)
		}
	}
	for _, note := range notes {
		remarks = append(remarks, fmt.Sprintf("%s: %s.", strings.Join(rowsByNote[note], ", "), note))
	}
	return remarks
}

func goalTable(verdicts []Verdict) [][]string {
	cells := [][]string{{"Goal", "Limit", "Measured", "Outcome"}}
	for _, verdict := range verdicts {
		goal, bound := verdict.Metric.Title+": "+verdict.Subject, "≤ "
		if verdict.Against != "" {
			goal += " ÷ " + verdict.Against
		}
		if verdict.Metric.HigherIsBetter {
			bound = "≥ "
		}
		cells = append(cells, []string{goal, bound + Number(verdict.Limit), verdict.Measured.withSpread(), string(verdict.Outcome)})
	}
	return cells
}

// GoalsMarkdown returns one table of every goal in the results, or nothing if they have none.
func GoalsMarkdown(results []Result) string {
	cells := [][]string{append([]string{"Scenario"}, goalTable(nil)[0]...)}
	for _, result := range results {
		for _, line := range goalTable(result.Verdicts)[1:] {
			cells = append(cells, append([]string{result.Name}, line...))
		}
	}
	if len(cells) == 1 {
		return ""
	}
	var text strings.Builder
	writeTable(&text, cells)
	return text.String()
}

func writeTable(text *strings.Builder, cells [][]string) {
	widths := make([]int, len(cells[0]))
	for _, line := range cells {
		for column, cell := range line {
			widths[column] = max(widths[column], utf8.RuneCountInString(cell))
		}
	}
	for index, line := range cells {
		for column, cell := range line {
			fmt.Fprintf(text, "| %-*s ", widths[column], cell)
		}
		text.WriteString("|\n")
		if index == 0 {
			for _, width := range widths {
				text.WriteString("|" + strings.Repeat("-", width+2))
			}
			text.WriteString("|\n")
		}
	}
	text.WriteString("\n")
}

func (s Summary) withSpread() string {
	if len(s.Rounds) < 2 {
		return Number(s.Median)
	}
	return fmt.Sprintf("%s (%s–%s)", Number(s.Median), Number(s.Low), Number(s.High))
}

// Number formats a value with about three significant digits, or as a whole number with separators.
func Number(value float64) string {
	switch size := math.Abs(value); {
	case size == 0:
		return "0"
	case size < 9.995:
		return strconv.FormatFloat(value, 'f', 2, 64)
	case size < 99.95:
		return strconv.FormatFloat(value, 'f', 1, 64)
	}
	return wholeNumber(value)
}

func wholeNumber(value float64) string {
	digits := strconv.FormatFloat(math.Abs(value), 'f', 0, 64)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	if value < 0 {
		return "-" + digits
	}
	return digits
}
