package top

import (
	"cmp"
	"slices"
	"strings"
)

const (
	// figureWidth is the least for a figure, so that columns hold still while their figures change.
	figureWidth = 5
	// Beyond mainColumns, another column is worth less than a name that is not cut.
	mainColumns = 9
	// Spare room lets text grow to roomyText, then widens the gaps, and then goes to longer text and to a plot of roomyTrend.
	roomyText, roomyTrend = 32, 20
)

// A table is a view's rows, laid out for one width.
type table struct {
	snapshot *snapshot
	order    order
	rows     []*row
	columns  []*column
	widths   map[*column]int
	gap      int
}

func newTable(s *snapshot, v *view, filter string, o order, width int) *table {
	t := &table{snapshot: s, order: o, rows: v.list(s.Report, filter, o), widths: map[*column]int{}, gap: 1}
	full := map[*column]int{}
	room := width + t.gap
	widen := func(c *column, limit int) {
		if added := min(room, min(full[c], limit)-t.widths[c]); t.widths[c] > 0 && added > 0 {
			t.widths[c], room = t.widths[c]+added, room-added
		}
	}
	for _, c := range slices.Concat(v.wanted[:1], []*column{o.by}, v.wanted) {
		if _, seen := full[c]; seen {
			continue
		}
		full[c] = t.fullWidth(c)
		needed := full[c]
		if c.least > 0 {
			needed = min(needed, max(c.least, widthOf(t.title(c))))
		}
		if len(t.widths) < 2 || needed+t.gap <= room && t.informative(c) {
			t.widths[c], room = needed, room-needed-t.gap
		}
		if len(t.widths) == mainColumns {
			widen(v.wanted[0], roomyText)
		}
	}
	t.columns = slices.DeleteFunc(slices.Clone(v.columns), func(c *column) bool { return t.widths[c] == 0 })

	for _, c := range v.wanted {
		if c != trendColumn {
			widen(c, roomyText)
		}
	}
	if gaps := len(t.columns) - 1; room >= gaps {
		t.gap, room = 2, room-gaps
	}
	for _, c := range v.wanted {
		widen(c, full[c])
	}
	return t
}

func (t *table) fullWidth(c *column) int {
	if c == trendColumn {
		return max(c.least, min(roomyTrend, len(t.snapshot.moments)/c.least*c.least))
	}
	width := widthOf(t.title(c))
	if c.text == nil {
		width = max(width, figureWidth)
	}
	for _, r := range t.rows {
		width = max(width, widthOf(cell(c, r)))
	}
	return width
}

// informative is false for a column that would only repeat that a feature is not in use.
func (t *table) informative(c *column) bool {
	differs := func(usual string) bool {
		return slices.ContainsFunc(t.rows, func(r *row) bool { return cell(c, r) != usual })
	}
	switch c {
	case principalColumn:
		return differs("ANONYMOUS")
	case brokerColumn:
		return differs("any")
	case errorColumn, softwareColumn, throttleColumn:
		return differs("-")
	}
	return true
}

func (t *table) title(c *column) string {
	switch {
	case c != t.order.by:
		return c.title
	case t.order.descending():
		return c.title + "▼"
	default:
		return c.title + "▲"
	}
}

func cell(c *column, r *row) string {
	if c.text != nil {
		return cmp.Or(c.text(r), "-")
	}
	if value := c.value(r); value != 0 {
		return c.format(value)
	}
	return "-"
}

func (t *table) align(c *column, text string) string {
	if c.format != nil {
		return padLeft(text, t.widths[c])
	}
	return padRight(cutMiddle(text, t.widths[c]), t.widths[c])
}

func (t *table) heading() string {
	var cells []string
	for _, c := range t.columns {
		style := strong
		if c == t.order.by {
			style = accent.Bold(true)
		}
		cells = append(cells, style.Render(t.align(c, t.title(c))))
	}
	return strings.Join(cells, spaces(t.gap))
}

// lines draws some of the rows. The selected one, if it is among them, is marked.
func (t *table) lines(rows []*row, selected *row) (lines []string) {
	trends, top := make([][]float64, len(rows)), 0.0
	plotted := t.order.by.measure
	for i, r := range rows {
		if r.key.view == "errors" {
			plotted = errorRate
		}
		trends[i] = t.snapshot.trend(r.key, plotted, t.widths[trendColumn])
		top = max(top, peak(trends[i]))
	}
	for i, r := range rows {
		var cells []string
		for _, c := range t.columns {
			text, style := "", plain
			if c == trendColumn {
				text, style = plot(trends[i], top, t.widths[c]), accent
			} else if text = cell(c, r); text == "-" {
				style = faint
			} else if r.troubled && slices.Contains([]*column{errorsColumn, errorColumn}, c) || c == stateColumn && r.state != "up" {
				style = alarming
			} else if c == throttleColumn {
				style = caution
			}
			if r == selected && c == t.columns[0] {
				style = style.Reverse(true)
			}
			cells = append(cells, style.Render(t.align(c, text)))
		}
		lines = append(lines, strings.Join(cells, spaces(t.gap)))
	}
	return lines
}
