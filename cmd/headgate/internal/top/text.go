package top

import (
	"math"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// The colours are the terminal's own, so they suit its background. None carries a meaning alone.
var (
	plain    = lipgloss.NewStyle()
	strong   = plain.Bold(true)
	faint    = plain.Faint(true)
	inverse  = plain.Reverse(true)
	accent   = plain.Foreground(lipgloss.Cyan)
	good     = plain.Foreground(lipgloss.Green)
	caution  = plain.Foreground(lipgloss.Yellow)
	alarming = plain.Foreground(lipgloss.Red)
)

// widthOf counts cells by character, as most terminals do.
func widthOf(text string) int { return ansi.StringWidthWc(text) }

func cut(text string, width int) string { return ansi.TruncateWc(text, max(width, 0), "…") }

// cutMiddle keeps both ends of a name, since those of a fleet differ only in the last.
func cutMiddle(text string, width int) string {
	if widthOf(text) <= width {
		return text
	}
	const tailWidth = 5
	if width < 2*tailWidth {
		return cut(text, width)
	}
	tail := ansi.TruncateLeftWc(text, widthOf(text)-tailWidth, "")
	return cut(text, width-widthOf(tail)) + tail
}

func spaces(count int) string { return strings.Repeat(" ", max(count, 0)) }

func padRight(text string, width int) string { return text + spaces(width-widthOf(text)) }

func padLeft(text string, width int) string { return spaces(width-widthOf(text)) + text }

// spread puts one text at each end of a line. The right one yields.
func spread(left, right string, width int) string {
	if widthOf(left)+1+widthOf(right) > width {
		return cut(left, width)
	}
	return left + padLeft(right, width-widthOf(left))
}

// wrap breaks text at spaces only, so that a flag or a name stays whole.
func wrap(text string, width int) (lines []string) {
	var line string
	for word := range strings.SplitSeq(text, " ") {
		switch {
		case line == "":
			line = word
		case widthOf(line)+1+widthOf(word) <= width:
			line += " " + word
		default:
			lines, line = append(lines, line), word
		}
	}
	return strings.Split(ansi.HardwrapWc(strings.Join(append(lines, line), "\n"), max(width, 2), true), "\n")
}

// bars stop short of a full cell, so that the plots of neighbouring rows stay apart.
var bars = []rune(" ▁▂▃▄▅▆▇")

// plot draws the newest value at the right edge. Zero is blank, and top or more is the tallest bar.
func plot(values []float64, top float64, width int) string {
	cells := slices.Repeat(bars[:1], width)
	values = values[max(0, len(values)-width):]
	for i, value := range values {
		if value > 0 && top > 0 {
			cells[width-len(values)+i] = bars[max(1, int(math.Round(min(value/top, 1)*float64(len(bars)-1))))]
		}
	}
	return string(cells)
}

func peak(values []float64) float64 { return slices.Max(append([]float64{0}, values...)) }
