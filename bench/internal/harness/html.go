package harness

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed page.html
var pageSource string

type page struct {
	Report
	P50ByLoad, P99ByLoad template.HTML
	Sections             []section
}

type section struct {
	Name    string
	Cells   [][]string
	Remarks []string
	Chart   template.HTML
}

// WriteHTML writes one page that needs no other file and no script. The results must be of the same contenders at
// rising loads, and there must be at least one.
func (r Report) WriteHTML(output io.Writer) error {
	// The charts escape every name that they draw.
	p := page{Report: r, P50ByLoad: template.HTML(loadChart(r.Results, P50)), P99ByLoad: template.HTML(loadChart(r.Results, P99))}
	// A ranking reorders the rows, but a contender keeps its colour.
	order := make(map[string]int)
	for index, row := range r.Results[0].Rows {
		order[row.Name] = index
	}
	for _, result := range r.Results {
		inOrder := Result{Rows: make([]Row, len(result.Rows))}
		for _, row := range result.Rows {
			inOrder.Rows[order[row.Name]] = row
		}
		p.Sections = append(p.Sections, section{result.Name, result.table(), result.remarks(), template.HTML(inOrder.percentileChart())})
	}
	layout, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	return layout.Execute(output, p)
}
