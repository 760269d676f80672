//go:build interop

package top

import (
	"cmp"
	"fmt"
	"html"
	"image/color"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

const (
	cellWidth, cellHeight, margin = 9, 20, 14
	paper, ink                    = "#14181f", "#d5dae2"
)

var palette = map[color.Color]string{ansi.Red: "#ff7b72", ansi.Green: "#56d364", ansi.Yellow: "#e3b341", ansi.Cyan: "#56c8d8"}

// picture draws the emulator's cells as SVG. Each character has its own place, and bars and
// rules are shapes, so that it looks the same with any font.
func (x *terminal) picture() string {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	var svg strings.Builder
	width, height := x.emulator.Width()*cellWidth+2*margin, x.emulator.Height()*cellHeight+2*margin
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-size="15" `+
		`font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace">`+"\n"+`<rect width="100%%" height="100%%" rx="8" fill="%s"/>`+"\n", width, height, paper)
	for row := range x.emulator.Height() {
		for column := 0; column < x.emulator.Width(); {
			first, run := column, []rune{}
			style := x.emulator.CellAt(first, row).Style
			for ; column < x.emulator.Width() && x.emulator.CellAt(column, row).Style.Equal(&style); column++ {
				run = append(run, []rune(cmp.Or(x.emulator.CellAt(column, row).Content, " "))[0])
			}
			drawRun(&svg, margin+first*cellWidth, margin+row*cellHeight, run, style)
		}
		svg.WriteString("\n")
	}
	return svg.String() + "</svg>\n"
}

func drawRun(svg *strings.Builder, left, top int, run []rune, style uv.Style) {
	fill, weight := cmp.Or(palette[style.Fg], ink), ""
	if style.Attrs&uv.AttrFaint != 0 {
		fill = "#7d8590"
	}
	if style.Attrs&uv.AttrBold != 0 {
		weight = ` font-weight="bold"`
	}
	if style.Attrs&uv.AttrReverse != 0 {
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`, left, top, len(run)*cellWidth, cellHeight, fill)
		fill = paper
	}
	var text, places, shapes strings.Builder
	for i, r := range run {
		switch at := left + i*cellWidth; {
		case r >= '▁' && r <= '█':
			fmt.Fprintf(&shapes, "M%d %dh%dv-%.1fh-%[3]dz", at, top+cellHeight, cellWidth, float64(r-'▁'+1)*cellHeight/8)
		case r == '─':
			fmt.Fprintf(&shapes, "M%d %dh%dv1h-%[3]dz", at, top+cellHeight/2, cellWidth)
		case r != ' ':
			text.WriteRune(r)
			fmt.Fprint(&places, " ", at)
		}
	}
	if shapes.Len() > 0 {
		fmt.Fprintf(svg, `<path d="%s" fill="%s"/>`, &shapes, fill)
	}
	if text.Len() > 0 {
		fmt.Fprintf(svg, `<text x="%s" y="%d" fill="%s"%s>%s</text>`, places.String()[1:], top+15, fill, weight, html.EscapeString(text.String()))
	}
}
