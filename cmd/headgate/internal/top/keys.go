package top

import (
	"math"
	"slices"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
)

const maxFilterBytes = 256

var keyHelp = [][2]string{
	{"1-5 ← → tab", "choose a view"},
	{"↑ ↓ j k", "move; also PgUp, PgDn, Home and End"},
	{"enter", "all about the row, with the command that kicks it"},
	{"s S", "sort by the next or the previous column, hidden ones too"},
	{"r", "reverse the order"},
	{"/", "filter by a name, an address or an error"},
	{"a", "all the advice"},
	{"p space", "pause, as for copying a command"},
	{"esc", "go back, or clear the filter"},
	{"q ctrl+c", "quit"},
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	switch {
	case name == "ctrl+c", name == "q" && m.page != filterPage:
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case m.page == filterPage:
		m.editFilter(key)
		return nil
	}
	screenful := max(1, m.height/2)
	switch name {
	case "1", "2", "3", "4", "5":
		m.show(int(name[0] - '1'))
	case "right", "tab", "l":
		m.show((m.view + 1) % len(views))
	case "left", "shift+tab", "h":
		m.show((m.view + len(views) - 1) % len(views))
	case "down", "j":
		m.move(1)
	case "up", "k":
		m.move(-1)
	case "pgdown":
		m.move(screenful)
	case "pgup":
		m.move(-screenful)
	case "end", "G":
		m.move(math.MaxInt32)
	case "home", "g":
		m.move(math.MinInt32)
	case "s", ">":
		m.sortByNext(1)
	case "S", "<":
		m.sortByNext(-1)
	case "r":
		m.orders[m.view].reversed = !m.orders[m.view].reversed
		m.show(m.view)
	case "/":
		m.show(m.view)
		m.page = filterPage
	case "p", "space":
		if m.paused == nil {
			m.paused = m.latest
		} else {
			m.paused = nil
		}
	case "enter":
		if m.page != tablePage {
			m.page = tablePage
		} else if r := m.selected(); r != nil {
			m.followed = &r.key
			m.toggle(detailPage)
		}
	case "a":
		m.toggle(advicePage)
	case "?", "f1":
		m.toggle(helpPage)
	case "esc":
		if m.page == tablePage {
			m.filter = ""
		}
		m.page = tablePage
	}
	return nil
}

// show goes to the top of a view.
func (m *model) show(view int) {
	m.page, m.view, m.cursor, m.followed = tablePage, view, 0, nil
}

func (m *model) toggle(p page) {
	if m.page == p {
		p = tablePage
	}
	m.page, m.scrolled = p, 0
}

func (m *model) move(lines int) {
	if m.page != tablePage {
		m.scrolled = max(0, m.scrolled+lines)
		return
	}
	m.cursor, m.followed = max(0, min(m.cursor+lines, len(m.table.rows)-1)), nil
	if m.cursor > 0 {
		m.followed = &m.selected().key
	}
}

func (m *model) sortByNext(step int) {
	columns := slices.DeleteFunc(slices.Clone(views[m.view].columns), func(c *column) bool { return c.key == "" })
	place := slices.Index(columns, m.orders[m.view].by)
	m.orders[m.view] = order{by: columns[(place+step+len(columns))%len(columns)]}
	m.show(m.view)
}

func (m *model) editFilter(key tea.KeyPressMsg) {
	switch key.String() {
	case "enter", "down", "tab":
		m.page = tablePage
	case "esc":
		m.page, m.filter = tablePage, ""
	case "ctrl+u", "ctrl+w":
		m.filter = ""
	case "backspace", "ctrl+h":
		_, size := utf8.DecodeLastRuneInString(m.filter)
		m.filter = m.filter[:len(m.filter)-size]
	default:
		m.typeText(key.Text)
	}
}

func (m *model) typeText(text string) {
	if m.page == filterPage && len(m.filter)+len(text) <= maxFilterBytes {
		m.filter += text
	}
}
