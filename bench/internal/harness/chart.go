package harness

import (
	"fmt"
	"html"
	"math"
	"strings"
)

// Okabe and Ito's colours, which stay apart for colour-blind readers. Past the last they repeat with dashes.
var palette = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777"}

const (
	chartWidth, chartHeight = 720.0, 340.0
	plotLeft, plotRight     = 72.0, 680.0
	plotTop, plotBottom     = 12.0, 292.0
	legendLineHeight        = 20.0
	svgStart                = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %g %g" role="img" aria-label="%s" font-family="system-ui, sans-serif" font-size="12">`
)

type point struct{ x, y float64 }

type series struct {
	name   string
	points []point
}

type tick struct {
	at    float64
	label string
}

// A latencyChart draws microseconds on a logarithmic axis against anything on a linear one.
type latencyChart struct {
	xTitle, yTitle string
	xTicks         []tick // the first and last bound the axis
	series         []series
	markers        bool
}

func (c latencyChart) svg() string {
	low, high := math.Inf(1), math.Inf(-1)
	for _, s := range c.series {
		for _, p := range s.points {
			low, high = min(low, decade(p.y)), max(high, decade(p.y))
		}
	}
	low, high = math.Floor(low), math.Floor(high)+1
	left, right := c.xTicks[0].at, c.xTicks[len(c.xTicks)-1].at
	x := func(value float64) float64 { return plotLeft + (plotRight-plotLeft)*(value-left)/(right-left) }
	y := func(value float64) float64 { return plotBottom - (plotBottom-plotTop)*(decade(value)-low)/(high-low) }

	var svg strings.Builder
	fmt.Fprintf(&svg, svgStart, chartWidth, chartHeight+legendLineHeight*float64(len(c.series)), html.EscapeString(c.yTitle+" by "+c.xTitle))
	for power := low; power <= high; power++ {
		for _, step := range []float64{1, 2, 5} {
			if value := step * math.Pow(10, power); step == 1 || power < high && high-low <= 3 {
				gridLine(&svg, plotLeft, y(value), plotRight, y(value))
				label(&svg, plotLeft-8, y(value)+4, "end", duration(value))
			}
		}
	}
	for _, t := range c.xTicks {
		gridLine(&svg, x(t.at), plotTop, x(t.at), plotBottom)
		label(&svg, x(t.at), plotBottom+18, "middle", t.label)
	}
	label(&svg, (plotLeft+plotRight)/2, plotBottom+38, "middle", c.xTitle)
	for index, s := range c.series {
		colour := palette[index%len(palette)]
		stroke := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2" stroke-dasharray="6 %d"`, colour, 4*(index/len(palette)))
		fmt.Fprintf(&svg, `<polyline %s points="`, stroke)
		for _, p := range s.points {
			fmt.Fprintf(&svg, "%.1f,%.1f ", x(p.x), y(p.y))
		}
		svg.WriteString(`"/>`)
		for _, p := range s.points {
			if c.markers {
				fmt.Fprintf(&svg, `<circle cx="%.1f" cy="%.1f" r="4" fill="%s"><title>%s: %s at %s</title></circle>`,
					x(p.x), y(p.y), colour, html.EscapeString(s.name), duration(p.y), Number(p.x))
			}
		}
		line := chartHeight + legendLineHeight*(float64(index)+0.5)
		fmt.Fprintf(&svg, `<path %s d="M%g %gh24"/>`, stroke, plotLeft, line)
		label(&svg, plotLeft+32, line+4, "start", s.name)
	}
	return svg.String() + "</svg>"
}

func decade(microseconds float64) float64 { return math.Log10(max(microseconds, 1)) }

func duration(microseconds float64) string {
	switch {
	case microseconds < 999.5: // three digits would round more to 1e+03
		return fmt.Sprintf("%.3g µs", microseconds)
	case microseconds < 999.5e3:
		return fmt.Sprintf("%.3g ms", microseconds/1e3)
	default:
		return fmt.Sprintf("%.3g s", microseconds/1e6)
	}
}

func gridLine(svg *strings.Builder, x1, y1, x2, y2 float64) {
	fmt.Fprintf(svg, `<path d="M%.1f %.1fL%.1f %.1f" stroke="#888" stroke-opacity="0.3"/>`, x1, y1, x2, y2)
}

func label(svg *strings.Builder, x, y float64, anchor, text string) {
	fmt.Fprintf(svg, `<text x="%.1f" y="%.1f" text-anchor="%s" fill="currentColor">%s</text>`, x, y, anchor, html.EscapeString(text))
}

// percentileChart gives each nine the same width, so that the tail can be seen. It is empty without latencies.
func (r Result) percentileChart() string {
	chart, nines := latencyChart{xTitle: "percentile", yTitle: "latency"}, 0.0
	for _, row := range r.Rows {
		s := series{name: row.Name}
		for _, p := range row.Percentiles {
			at := -math.Log10(1 - p.Percent/100)
			s.points, nines = append(s.points, point{at, p.Microseconds}), max(nines, at)
		}
		chart.series = append(chart.series, s)
	}
	if nines == 0 {
		return ""
	}
	chart.xTicks = []tick{{0, "0"}, {math.Log10(2), "50"}}
	for nine := 1; float64(nine) < nines+1; nine++ {
		chart.xTicks = append(chart.xTicks, tick{float64(nine), fmt.Sprintf("%.*f", max(nine-2, 0), 100-100*math.Pow(10, -float64(nine)))})
	}
	return chart.svg()
}

// loadChart draws a latency metric against the rate reached, with a point from each result.
func loadChart(results []Result, metric Metric) string {
	chart, top := latencyChart{xTitle: "requests per second", yTitle: metric.Title, markers: true}, 0.0
	for _, first := range results[0].Rows {
		s := series{name: first.Name}
		for _, result := range results {
			for _, row := range result.Rows {
				if rate := row.Figures[RequestRate.Key].Median; row.Name == s.name {
					s.points, top = append(s.points, point{rate, row.Figures[metric.Key].shown()}), max(top, rate)
				}
			}
		}
		chart.series = append(chart.series, s)
	}
	step := math.Pow(10, math.Floor(math.Log10(max(top, 1)))) / 5
	for _, factor := range []float64{2.5, 2, 2} {
		if top/step > 6 {
			step *= factor
		}
	}
	for at := 0.0; at == 0 || at-step < top; at += step {
		chart.xTicks = append(chart.xTicks, tick{at, Number(at)})
	}
	return chart.svg()
}

// GoalsChart returns an SVG picture of how far each goal was met or missed by, on a logarithmic axis.
func GoalsChart(results []Result) string {
	const width, left, right, lineHeight, top, doublings = 960.0, 560.0, 930.0, 34.0, 30.0, 3.0
	x := func(margin float64) float64 {
		return left + (right-left)*(min(max(math.Log2(max(margin, 1e-9)), -doublings), doublings)+doublings)/(2*doublings)
	}
	colours := map[Outcome]string{Met: "#009e73", Tie: "#e69f00", Missed: "#d55e00", Unjudged: "#777777"}
	var body strings.Builder
	y := top
	for _, result := range results {
		for index, line := range goalTable(result.Verdicts)[1:] {
			verdict := result.Verdicts[index]
			margin := func(measured float64) float64 {
				if verdict.Metric.HigherIsBetter {
					return x(measured / verdict.Limit)
				}
				return x(verdict.Limit / max(measured, 1e-9))
			}
			label(&body, 8, y+14, "start", result.Name)
			label(&body, 24, y+28, "start", fmt.Sprintf("%s, goal %s: %s, %s", line[0], line[1], Number(verdict.Measured.Median), line[3]))
			gridLine(&body, 8, y, right, y)
			fmt.Fprintf(&body, `<path d="M%.1f %[2]gH%.1[3]f" stroke="%[4]s" stroke-width="2"/><circle cx="%.1[5]f" cy="%[2]g" r="5" fill="%[4]s"/>`,
				margin(verdict.Measured.Low), y+lineHeight/2, margin(verdict.Measured.High), colours[verdict.Outcome], margin(verdict.Measured.Median))
			y += lineHeight
		}
	}
	for _, t := range []tick{{0.25, "4× worse"}, {0.5, "2×"}, {1, "goal"}, {2, "2×"}, {4, "4× better"}} {
		gridLine(&body, x(t.at), top, x(t.at), y)
		label(&body, x(t.at), top-10, "middle", t.label)
	}
	fmt.Fprintf(&body, `<path d="M%.1f %gV%g" stroke="#000"/>`, x(1), top, y)
	return fmt.Sprintf(svgStart, width, y+8, "Each result against its goal") +
		`<rect width="100%" height="100%" fill="#fff"/><g color="#000">` + body.String() + "</g></svg>\n"
}
