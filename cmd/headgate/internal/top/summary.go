package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/advice"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
)

// title names the server.
func (s *snapshot) title(address string) string {
	facts := []string{address, shown(s.Server.Backend), "up " + figure.Age(max(0, s.Time.Sub(s.Server.Started).Seconds()))}
	if s.Server.FanIn {
		facts[1] += " with fan-in"
	}
	return strong.Render("headgate") + " " + strings.Join(facts, faint.Render(" · "))
}

// totals shows the whole server in two lines: three figures in each, with a plot where there is room.
func (s *snapshot) totals(width int) []string {
	const valueWidth, gap = 6, 2
	labelWidths := [...]int{len("requests/s"), len("out/s"), len("latency")}
	plotWidth := min((width-labelWidths[0]-labelWidths[1]-labelWidths[2]-2*gap)/3-valueWidth-1, trendSeconds)
	tile := func(place int, label, value, picture string) string {
		return faint.Render(padRight(label, labelWidths[place])) + padLeft(value, valueWidth) + " " + padRight(picture, plotWidth)
	}
	measured := func(place int, m measure) string {
		value, style := m.of(&s.Total, s.Seconds), accent
		if m == errorRate {
			style = alarming
		}
		trend := s.trend(totalKey, m, max(plotWidth, 0))
		return tile(place, measures[m].label, strong.Render(measures[m].format(value)), style.Render(plot(trend, peak(trend), max(plotWidth, 0))))
	}
	var busy float64
	for _, loop := range s.Server.LoopsBusy {
		busy += loop / float64(len(s.Server.LoopsBusy))
	}
	// The loops' plot has a bar for each loop, not for each second. The busiest stay where there are too many.
	loops := slices.Sorted(slices.Values(s.Server.LoopsBusy))
	load := tile(2, "loops", strong.Render(figure.Percent(busy)), accent.Render(plot(loops, 1, max(0, min(plotWidth, len(loops))))))
	return []string{
		strings.Join([]string{measured(0, requestRate), measured(1, bytesInRate), measured(2, meanLatency)}, spaces(gap)),
		strings.Join([]string{measured(0, errorRate), measured(1, bytesOutRate), load}, spaces(gap)),
	}
}

// allQuiet stands in place of advice. A server that filters hides the other rows from the rules too.
func (s *snapshot) allQuiet() string {
	if s.filtered {
		return good.Render("●") + " Nothing stands out among the rows that match."
	}
	return good.Render("●") + " Nothing stands out."
}

// findingLines and remedyLines wrap one piece of advice.
func findingLines(a advice.Advice, width int) []string {
	mark := caution.Render("▲")
	if a.Severity == advice.Fault {
		mark = alarming.Render("■")
	}
	lines := wrap(a.Finding, width-2)
	for i, line := range lines {
		lines[i], mark = mark+" "+strong.Render(line), " "
	}
	return lines
}

func remedyLines(a advice.Advice, width int) []string {
	lines := wrap(a.Remedy, width-2)
	for i, line := range lines {
		lines[i] = "  " + line
	}
	return lines
}

// commandLines never cuts a command, since a part of a kick would close more than the whole. A line that
// is too long continues after a backslash. It returns nothing if even that does not fit.
func commandLines(command string, width int) (lines []string) {
	for command != "" {
		line := command
		if widthOf(line) > width-2 {
			// The first --client-id and the last --address lie outside the client's text, whatever that holds.
			at := strings.Index(command, " --client-id ")
			if len(lines) > 0 {
				at = strings.LastIndex(command, " --address ")
			}
			if at < 0 || widthOf(command[:at]) > width-4 {
				return nil
			}
			line = command[:at]
		}
		if command = strings.TrimPrefix(command[len(line):], " "); command != "" {
			line += ` \`
		}
		lines = append(lines, "  "+accent.Render(line))
	}
	return lines
}

func adviceLines(a advice.Advice, width int) []string {
	command := commandLines(a.Command, width)
	if a.Command != "" && command == nil {
		command = []string{"  " + faint.Render("(too long for this terminal; top --once prints it)")}
	}
	return slices.Concat(findingLines(a, width), remedyLines(a, width), command)
}

// advicePanel fits the advice into height lines. Findings come before remedies, and the most urgent first.
func advicePanel(all []advice.Advice, width, height int) (lines []string, abridged bool) {
	parts := make([][]string, 0, len(all))
	for _, a := range all {
		finding := findingLines(a, width)
		if len(finding) > height && len(parts) > 0 {
			break
		}
		finding = finding[:min(len(finding), max(height, 0))]
		parts, height = append(parts, finding), height-len(finding)
	}
	abridged = len(parts) < len(all)
	for i, finding := range parts {
		if full := adviceLines(all[i], width); len(full)-len(finding) <= height {
			parts[i], height = full, height-len(full)+len(finding)
		} else {
			abridged = true
		}
	}
	return slices.Concat(parts...), abridged
}

// restLine accounts for what the server has left out of a view.
func (s *snapshot) restLine(v *view) string {
	omitted, counts := v.rest(s.Report)
	if omitted == 0 {
		return ""
	}
	return fmt.Sprintf("%d more not listed, with %s requests/s", omitted, figure.Count(requestRate.of(&counts, s.Seconds)))
}
