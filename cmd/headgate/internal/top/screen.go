package top

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
)

// Below shortHeight lines the totals give way, and the advice takes at most a third of any screen.
const shortHeight, advicePart = 16, 3

func (m *model) View() tea.View {
	view := tea.NewView(strings.Join(m.screen(), "\n"))
	view.AltScreen = true
	return view
}

// screen returns exactly the terminal's lines, none wider than it.
func (m *model) screen() []string {
	if m.table == nil {
		return nil // The size is not known yet.
	}
	s := m.shown()
	head := []string{spread(s.title(m.options.Server.Address), m.status(), m.width)}
	if m.height >= shortHeight {
		head = append(head, s.totals(m.width)...)
	}
	if m.height >= 2*shortHeight {
		head = append(head, "")
	}
	head = append(head, m.tabs())
	foot := []string{m.footer()}
	if m.page == tablePage || m.page == filterPage || m.lost != nil {
		foot = append(m.panel(), foot...)
	}
	height := max(0, m.height-len(head)-len(foot))
	body := m.body(height)
	lines := slices.Concat(head, body, make([]string, max(0, height-len(body))), foot)
	lines = lines[:min(len(lines), m.height)]
	for i, line := range lines {
		lines[i] = cut(line, m.width)
	}
	return lines
}

func (m *model) status() string {
	s := m.shown()
	clock := s.Time.Local().Format("15:04:05")
	switch {
	case m.lost != nil:
		return alarming.Bold(true).Render("LOST at " + clock)
	case m.paused != nil:
		return caution.Bold(true).Render("PAUSED at " + clock)
	}
	return faint.Render("last "+figure.Age(s.Seconds+0.5)+" · ") + clock
}

func (m *model) tabs() string {
	var tabs []string
	for i, v := range views {
		label := fmt.Sprintf(" %d %s ", i+1, strings.ToUpper(v.name[:1])+v.name[1:])
		if i == m.view && m.page != helpPage && m.page != advicePage {
			label = accent.Bold(true).Reverse(true).Render(label)
		}
		tabs = append(tabs, label)
	}
	if all := strings.Join(tabs, ""); widthOf(all) <= m.width {
		tabs[m.view] = all
	}
	var place string
	if len(m.table.rows) > 0 {
		place = fmt.Sprintf(" %d of %d", m.cursor+1, len(m.table.rows))
	}
	return m.rule(tabs[m.view], place)
}

// rule draws a line between two labels.
func (m *model) rule(left, right string) string {
	length := m.width - widthOf(left) - widthOf(right)
	if length < 0 {
		return left
	}
	return left + faint.Render(strings.Repeat("─", length)+right)
}

func (m *model) body(height int) []string {
	var lines []string
	switch m.page {
	case tablePage, filterPage:
		return m.rows(height)
	case detailPage:
		lines = m.details()
	case advicePage:
		lines = m.allAdvice()
	case helpPage:
		lines = m.help()
	}
	m.scrolled = max(0, min(m.scrolled, len(lines)-height))
	if lines = lines[m.scrolled:]; len(lines) > height && height > 0 {
		return append(lines[:height-1], faint.Render(" ↓ more"))
	}
	return lines[:min(len(lines), height)]
}

func (m *model) rows(height int) []string {
	t, v := m.table, views[m.view]
	if height < 2 {
		return nil
	}
	if len(t.rows) == 0 {
		return []string{"", "  " + faint.Render(v.whyEmpty(m.filter))}
	}
	var rest []string
	if line := m.shown().restLine(v); line != "" && m.filter == "" && height > 2 {
		rest = []string{faint.Render(line + "; / finds them")}
	}
	room := height - 1 - len(rest)
	m.first = max(0, min(m.first, m.cursor, len(t.rows)-room), m.cursor-room+1)
	return slices.Concat([]string{t.heading()}, t.lines(t.rows[m.first:min(m.first+room, len(t.rows))], m.selected()), rest)
}

// panel is below the table, so that advice which comes and goes moves no row.
func (m *model) panel() []string {
	room := max(1, m.height/advicePart)
	if m.lost != nil {
		lines := wrap("Lost the server, and trying again: "+m.lost.Error()+".", m.width)
		for i, line := range lines {
			lines[i] = alarming.Render(line)
		}
		return append([]string{m.rule("", "")}, lines[:min(len(lines), room)]...)
	}
	all := m.shown().Advice
	if len(all) == 0 {
		return []string{m.rule("", ""), m.shown().allQuiet()}
	}
	lines, abridged := advicePanel(all, m.width, room)
	var more string
	if abridged {
		more = " a shows all the advice"
	}
	return append([]string{m.rule("", more)}, lines...)
}

func (m *model) footer() string {
	hints := [][2]string{{"?", "help"}, {"q", "quit"}, {"←→", "view"}, {"enter", "details"}, {"s", "sort"}, {"/", "filter"}, {"a", "advice"}, {"p", "pause"}}
	var line string
	switch {
	case m.page == filterPage:
		line, hints = "/"+shown(m.filter)+inverse.Render(" ")+"  ", [][2]string{{"enter", "keep"}, {"esc", "clear"}}
	case m.page != tablePage:
		hints = [][2]string{{"esc", "back"}, {"q", "quit"}, {"↑↓", "scroll"}, {"p", "pause"}}
	case m.filter != "":
		line, hints = caution.Render("/"+shown(m.filter))+"  ", slices.Concat([][2]string{{"esc", "clear"}}, hints)
	}
	for _, hint := range hints {
		if next := line + strong.Render(hint[0]) + " " + faint.Render(hint[1]); widthOf(next) <= m.width {
			line = next + "  "
		}
	}
	return strings.TrimRight(line, " ")
}
