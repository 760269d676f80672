package bench

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
	"github.com/headgate-kafka/headgate/bench/internal/workload"
)

// outageCounts are the columns that count things, where the others measure.
var outageCounts = []harness.Metric{
	workload.Written, workload.Lost, workload.Doubled, workload.Reordered, workload.Resent, workload.LostConnections,
}

// A tableSyntax is how one format of the report writes a line of a table.
type tableSyntax struct {
	cell   *regexp.Regexp // its group is the cell's text
	padded bool           // columns line up, so a cell must keep its width
}

var (
	markdownTable = tableSyntax{cell: regexp.MustCompile(`\| ([^|]*) `), padded: true}
	htmlTable     = tableSyntax{cell: regexp.MustCompile(`<t[hd]>([^<]*)`)}
)

// wholeCounts drops the decimals of the counts in a report's tables. The harness gives every figure three significant
// digits, which suits a measurement, but makes two lost records read as 2.00.
func (s tableSyntax) wholeCounts(report string) string {
	var text strings.Builder
	var counts []int // the columns, from the latest line of headings
	for line := range strings.Lines(report) {
		cells := s.cell.FindAllStringSubmatchIndex(line, -1)
		if headed := countColumns(line, cells); len(headed) > 0 {
			counts = headed
		}
		written := 0
		for column, cell := range cells {
			start, end := cell[2], cell[3]
			if count, _, cut := strings.Cut(line[start:end], "."); cut && slices.Contains(counts, column) {
				if s.padded {
					count = fmt.Sprintf("%-*s", end-start, count)
				}
				text.WriteString(line[written:start] + count)
				written = end
			}
		}
		text.WriteString(line[written:])
	}
	return text.String()
}

func countColumns(line string, cells [][]int) (columns []int) {
	for column, cell := range cells {
		heading := strings.TrimSpace(line[cell[2]:cell[3]])
		if slices.ContainsFunc(outageCounts, func(metric harness.Metric) bool { return metric.Title == heading }) {
			columns = append(columns, column)
		}
	}
	return columns
}
