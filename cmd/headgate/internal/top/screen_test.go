package top

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/remote"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

const awkward = "\x1b[2J\x1b]0;title\a\r\n\u202e\u009b注文\xff'"

var testOptions = Options{Server: remote.Server{Address: "127.0.0.1:9644"}, KickCommand: "headgate kick", Window: 5 * time.Second}

// scene is one second of a proxy in trouble. Every text that a client or a broker chooses has suffix after it.
func scene(second int, suffix string) *activity.Report {
	start := time.Date(2026, 3, 1, 12, 0, 0, 0, time.Local)
	r := &activity.Report{Time: start.Add(time.Duration(8000+second) * time.Second), Seconds: 1, Server: activity.Server{
		Started: start, Backend: "proxy", FanIn: true, LoopsBusy: []float64{0.2, 0.6, 0.3, 0.3},
	}}
	for i := range int64(60) {
		rate, id := 3+(i+int64(second))%7, fmt.Sprintf("checkout-service-%02d", i)
		var errors []activity.ErrorCount
		switch i {
		case 0:
			rate, id = int64(900+40*second), "backfill"
		case 1:
			id, errors = "billing", []activity.ErrorCount{{API: "Metadata", Error: "UNKNOWN_TOPIC_OR_PARTITION", Count: 9}}
		}
		who := activity.Identity{Principal: "User:shop" + suffix, ClientID: id + suffix, Software: "apache-kafka-java 4.1.0" + suffix, Address: fmt.Sprint("10.20.3.", 100+i)}
		counts := activity.Counts{
			Requests: rate, Produces: rate, Records: rate * (1 + i%5), BytesIn: rate * 420, BytesOut: rate * 61,
			Timed: rate, LatencySeconds: float64(rate*(20+i)) / 1e4, MaxLatencySeconds: 0.012, Errors: errors,
		}
		r.Total.Add(counts)
		r.Clients.Rows = append(r.Clients.Rows, activity.Client{Identity: who, Connections: 3, Counts: counts})
		r.Connections.Rows = append(r.Connections.Rows, activity.Connection{
			ID: uint64(i), Identity: who, Port: uint16(40000 + i), Listener: "SASL_SSL", Node: int32(1 + i%3), AgeSeconds: 200, Counts: counts,
		})
		if i < 3 {
			r.Topics.Rows = append(r.Topics.Rows, activity.Topic{Name: []string{"events", "invoices", "orders"}[i] + suffix, Counts: counts})
			r.Brokers.Rows = append(r.Brokers.Rows, activity.Broker{Node: int32(i + 1), Address: fmt.Sprintf("kafka%d%s:9092", i+1, suffix), Connections: 60, Counts: counts})
		}
	}
	r.Brokers.Rows[2].Failure = "connection refused" + suffix
	return r
}

// desk drives a model as a terminal and a server would.
type desk struct {
	*model
	t       *testing.T
	past    *history
	matches []string // that the model has asked the server for
}

func newDesk(t *testing.T, width, height int, suffix string) *desk {
	d := &desk{model: newModel(testOptions), t: t, past: testOptions.newHistory("")}
	d.follow = func(match string) *feed {
		d.matches = append(d.matches, match)
		return &feed{match: match, stop: func() {}}
	}
	d.feed = d.follow("")
	for second := range 25 {
		d.past.add(scene(second, suffix))
	}
	d.report(scene(25, suffix))
	d.Update(tea.WindowSizeMsg{Width: width, Height: height})
	return d
}

func (d *desk) report(r *activity.Report) {
	d.past.add(r)
	d.Update(news{from: d.feed, snapshot: d.past.snapshot(testOptions.KickCommand)})
}

// keys takes \n for enter and \e for escape.
func (d *desk) keys(keys string) {
	for _, r := range keys {
		key := tea.KeyPressMsg{Code: r, Text: string(r)}
		if code, special := map[rune]rune{'\n': tea.KeyEnter, '\x1b': tea.KeyEscape, '\b': tea.KeyBackspace}[r]; special {
			key = tea.KeyPressMsg{Code: code}
		}
		d.Update(key)
	}
}

func (d *desk) expect(patterns ...string) {
	d.t.Helper()
	text := ansi.Strip(d.View().Content)
	d.t.Log("\n" + text)
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			d.t.Errorf("the screen lacks %s", pattern)
		}
	}
}

func TestASmallTerminalShowsEveryFindingAndTheMainFigures(t *testing.T) {
	d := newDesk(t, 80, 24, "")
	d.expect(`^CLIENT +ADDRESS +REQ/S▼ +TREND +IN/S +OUT/S +REC/REQ +LATENCY +ERR/S`, `^backfill +10.20.3.100 +1.8k +[▁-▇]+ +746K`,
		`Broker 3 at kafka3:9092 is down`, `"billing".*keeps getting`, `"backfill".*is loud`, `^check.*….*-\d\d `)
	d.keys("2")
	d.expect(`^invoices .* 9.0`)
	d.keys("3")
	d.expect(`^3 +kafka3:9092 +DOWN`)
	d.keys("4")
	d.expect(`^backfill +10.20.3.100:40000`)
	d.keys("\n")
	d.expect(`software +apache-kafka-java 4.1.0`, `headgate kick --client-id backfill --address 10.20.3.100:40000`)
	d.keys("5")
	d.expect(`^UNKNOWN_TOPIC_OR_PARTITION +Metadata +billing`)
	d.keys("a")
	d.expect(`Create the topic`, `headgate kick --client-id backfill --principal User:shop --address 10.20.3.100$`)
	d.keys("?")
	d.expect(`reverse the order`)
}

func TestALastErrorIsListedUnlessItHasPassed(t *testing.T) {
	d, r := newDesk(t, 120, 24, ""), scene(26, "")
	past := func(name string) activity.Trouble {
		return activity.Trouble{LastError: &activity.LastError{API: "Produce", Error: name, AgeSeconds: 42}}
	}
	r.Clients.Rows[2].Trouble, r.Clients.Rows[3].Trouble = past("NOT_LEADER_OR_FOLLOWER"), past("TOPIC_AUTHORIZATION_FAILED")
	r.Clients.Rows = append(r.Clients.Rows, activity.Client{Identity: activity.Identity{ClientID: "gave-up"}, Trouble: past("UNKNOWN_TOPIC_ID")})
	d.report(r)
	d.keys("5")
	d.expect(`1 of 3$`, `^TOPIC_AUTHORIZATION_FAILED .*-03 .* 42s`, `^UNKNOWN_TOPIC_ID .*gave-up`)
}

func TestAWideTerminalShowsMore(t *testing.T) {
	newDesk(t, 120, 32, "").expect(`PRINCIPAL`, `checkout-service-\d\d`)
	newDesk(t, 190, 40, "").expect(`SOFTWARE.*MAX.*ERROR`, `apache-kafka-java 4.1.0`, `Create the topic`, `headgate kick`)
}

func TestSortFilterAndPause(t *testing.T) {
	d := newDesk(t, 80, 24, "")
	d.keys("ssss")
	d.expect(`LATENCY▼.*\n.*-59 `)
	d.keys("r")
	d.expect(`LATENCY▲.*\nbackfill`)
	d.keys("ss")
	d.expect(`THROTTLE▼`) // which had no room
	d.keys("/unknown_q\b\n")
	d.expect(`1 of 1$`, `^billing`, `^/unknown_ `)
	d.keys("\x1bp")
	d.report(&activity.Report{Seconds: 1})
	d.expect(`1 of 60$`, `PAUSED`, `is down`)
	d.keys("p3")
	d.expect(`No broker is known`)
	if !slices.Equal(d.matches, []string{""}) {
		t.Errorf("whole tables were filtered at the server: %q", d.matches)
	}
}

func TestTheServerFiltersATableThatItCuts(t *testing.T) {
	d, cut := newDesk(t, 80, 24, ""), scene(26, "")
	cut.Clients.Omitted = 4000
	d.report(cut)
	d.expect(`4000 more not listed`)
	d.keys("/quiet\n\x1b")
	if want := []string{"", "quiet", ""}; !slices.Equal(d.matches, want) {
		t.Errorf("got %q, want %q", d.matches, want)
	}
}

func TestTheCursorStaysOnItsRow(t *testing.T) {
	d := newDesk(t, 80, 24, "")
	d.keys("4jjj\n")
	chosen, place := d.selected().name, d.cursor
	d.report(scene(26, ""))
	if d.selected().name != chosen || d.cursor == place {
		t.Errorf("it was on %s at %d, and is on %s at %d", chosen, place, d.selected().name, d.cursor)
	}
	d.report(&activity.Report{Seconds: 1})
	d.expect(`It is gone`)
	d.Update(news{from: d.feed, err: errors.New("it hung up")})
	d.expect(`LOST`, `trying again: it hung up`)
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

func expectOnlyText(t *testing.T, line string) {
	t.Helper()
	if text := colour.ReplaceAllString(line, ""); printable.Text(text) != text {
		t.Fatalf("not only text: %q", line)
	}
}

func TestEveryPageFitsEveryTerminalAndClientTextStaysText(t *testing.T) {
	for _, suffix := range []string{awkward, strings.Repeat("注", 400)} {
		d := newDesk(t, 80, 24, suffix)
		for _, size := range [][2]int{{0, 0}, {1, 1}, {7, 4}, {30, 10}, {61, 16}, {80, 24}, {133, 50}} {
			d.Update(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
			for _, key := range "1\n2\n3\n4G\nG5\nsaG?/x\x1b" {
				d.keys(string(key))
				lines := d.screen()
				if len(lines) != size[1] || slices.ContainsFunc(lines, func(line string) bool { return widthOf(line) > size[0] }) {
					t.Fatalf("%v after %q:\n%s", size, key, strings.Join(lines, "\n"))
				}
				expectOnlyText(t, strings.Join(lines, ""))
			}
		}
		expectOnlyText(t, strings.ReplaceAll(d.latest.text(testOptions, unlimitedWidth), "\n", ""))
	}
}

func TestWideCharactersKeepTheColumnsInLine(t *testing.T) {
	for width := 70; width < 90; width++ {
		d := newDesk(t, width, 24, "注文注文注文")
		for _, line := range d.table.lines(d.table.rows, nil) {
			if widthOf(line) != widthOf(d.table.heading()) || widthOf(line) > width {
				t.Fatalf("at %d:\n%s\n%s", width, d.table.heading(), line)
			}
		}
	}
}

func TestACommandIsWholeOrAbsent(t *testing.T) {
	const command = "headgate kick --http kafka-front:9644 --client-id 'a --address b' --address 10.0.0.1"
	for width := range 100 {
		lines := commandLines(command, width)
		joined := strings.Join(strings.Fields(strings.ReplaceAll(ansi.Strip(strings.Join(lines, "\n")), "\\\n", "")), " ")
		broken := slices.ContainsFunc(lines, func(line string) bool { return widthOf(line) > width || strings.Count(line, "'") == 1 })
		if broken || joined != command && (lines != nil || width > 45) {
			t.Errorf("at %d: %q", width, lines)
		}
	}
}

func TestOncePrintsTheAdviceAndTheTopOfEachTable(t *testing.T) {
	s := newDesk(t, 80, 24, "").latest
	text := ansi.Strip(s.text(testOptions, 100))
	t.Log("\n" + text)
	for _, fragment := range []string{"is down", "is loud", "keeps getting", "and 50 more; --view clients", "\nTOPIC ", "\nBROKER", "\nERROR "} {
		if !strings.Contains(text, fragment) {
			t.Errorf("it lacks %q", fragment)
		}
	}
	options := testOptions
	options.View, options.Filter = "connections", "CHECKOUT"
	if rows := strings.Count(s.text(options, unlimitedWidth), "checkout-service-"); rows != 58 {
		t.Errorf("%d rows", rows)
	}
}
