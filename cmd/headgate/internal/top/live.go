package top

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

// retryInterval is how often a server that was lost is dialled again.
const retryInterval = 500 * time.Millisecond

// Run draws the server on a terminal until the user leaves or the context ends. It fails if the
// server gives no first report, and after that waits for it for as long as it takes.
func Run(ctx context.Context, options Options, input io.Reader, output io.Writer) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	m := newModel(options)
	m.follow = func(match string) *feed { return follow(watching, options, match) }
	m.feed = m.follow("")
	// The terminal is left alone until there is something to show.
	first, ok := m.feed.next().(news)
	if !ok || first.err != nil {
		return first.err
	}
	m.take(first)
	program := tea.NewProgram(m, tea.WithInput(input), tea.WithOutput(output), tea.WithoutSignalHandler(), tea.WithFPS(30))
	defer context.AfterFunc(ctx, program.Quit)()
	if _, err := program.Run(); err != nil && ctx.Err() == nil && !errors.Is(err, tea.ErrInterrupted) {
		return err
	}
	return nil
}

// A feed brings snapshots of the rows that match, through any number of streams.
type feed struct {
	match   string
	news    chan news
	stopped <-chan struct{}
	stop    context.CancelFunc
}

// news is a snapshot, or why there is none.
type news struct {
	from     *feed
	snapshot *snapshot
	err      error
}

func follow(ctx context.Context, options Options, match string) *feed {
	ctx, stop := context.WithCancel(ctx)
	f := &feed{match: match, news: make(chan news), stopped: ctx.Done(), stop: stop}
	send := func(n news) bool {
		select {
		case f.news <- n:
		case <-ctx.Done():
		}
		return ctx.Err() == nil
	}
	go func() {
		for ctx.Err() == nil {
			past := options.newHistory(match) // Figures from before a gap would not add up.
			err := options.Server.Watch(ctx, match, func(report *activity.Report) bool {
				past.add(report)
				return send(news{from: f, snapshot: past.snapshot(options.KickCommand)})
			})
			if ctx.Err() == nil && send(news{from: f, err: err}) {
				time.Sleep(retryInterval)
			}
		}
	}()
	return f
}

// next waits for news. It returns nil once the feed is stopped.
func (f *feed) next() tea.Msg {
	select {
	case n := <-f.news:
		return n
	case <-f.stopped:
		return nil
	}
}

// A page is what fills the middle of the screen, and takes the keys.
type page int

const (
	tablePage  page = iota
	filterPage      // the table, while the filter is typed
	detailPage
	advicePage
	helpPage
)

// model is the state of the screen. Only the program's goroutine touches it.
type model struct {
	options Options
	follow  func(match string) *feed
	feed    *feed

	latest *snapshot
	paused *snapshot // what is shown instead, or nil
	lost   error     // why latest is old, or nil

	width, height int
	page          page
	view          int
	orders        []order // by view
	filter        string
	table         *table

	cursor   int
	followed *rowKey // the row that the cursor stays on; nil while it rests at the top
	first    int     // the first row on the screen
	scrolled int     // the first line of any other page
}

func newModel(options Options) *model {
	m := &model{options: options, filter: options.Filter, view: max(0, slices.Index(Views(), options.View))}
	for _, v := range views {
		m.orders = append(m.orders, v.orderBy(options.Sort))
	}
	return m
}

func (m *model) Init() tea.Cmd { return m.feed.next }

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	var command tea.Cmd
	switch message := message.(type) {
	case news:
		if message.from != m.feed {
			return m, nil
		}
		m.take(message)
		command = m.feed.next
	case tea.WindowSizeMsg:
		m.width, m.height = message.Width, message.Height
	case tea.KeyPressMsg:
		command = m.press(message)
	case tea.PasteMsg:
		m.typeText(message.Content)
	default:
		return m, nil
	}
	m.arrange()
	return m, tea.Batch(command, m.refollow())
}

func (m *model) take(n news) {
	if m.lost = n.err; n.err == nil {
		m.latest = n.snapshot
	}
}

func (m *model) shown() *snapshot {
	if m.paused != nil {
		return m.paused
	}
	return m.latest
}

// refollow hands the filter to the server if that cuts its tables, since the rows sought may be among the cut.
func (m *model) refollow() tea.Cmd {
	omitted, _ := views[m.view].rest(m.latest.Report)
	if m.page == filterPage || m.filter == m.feed.match || m.feed.match == "" && omitted == 0 {
		return nil
	}
	m.feed.stop()
	m.feed = m.follow(m.filter)
	return m.feed.next
}

// arrange lays the table out anew, and keeps the cursor on its row.
func (m *model) arrange() {
	m.table = newTable(m.shown(), views[m.view], m.filter, m.orders[m.view], m.width)
	if place := m.placeOfFollowed(); place >= 0 {
		m.cursor = place
	}
	m.cursor = max(0, min(m.cursor, len(m.table.rows)-1))
}

func (m *model) placeOfFollowed() int {
	return slices.IndexFunc(m.table.rows, func(r *row) bool { return m.followed != nil && r.key == *m.followed })
}

// selected returns nil if there are no rows.
func (m *model) selected() *row {
	if len(m.table.rows) == 0 {
		return nil
	}
	return m.table.rows[m.cursor]
}
