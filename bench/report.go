package bench

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/headgate-kafka/headgate/bench/internal/harness"
)

// A Report is the outcome of a run.
type Report struct {
	report      harness.Report
	conclusions []conclusion
}

// WriteText writes the conditions, a table for each rate and then the conclusions, as Markdown that also reads well on
// a terminal.
func (r *Report) WriteText(output io.Writer) error {
	text := r.report.Markdown()
	for _, conclusion := range r.conclusions {
		text += conclusion.Text + "\n"
	}
	_, err := io.WriteString(output, text)
	return err
}

// WriteJSON writes the report with every round's values and the latency distributions.
func (r *Report) WriteJSON(output io.Writer) error {
	encoder := json.NewEncoder(output)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		harness.Report
		Conclusions []conclusion `json:"conclusions,omitempty"`
	}{r.report, r.conclusions})
}

// WriteHTML writes one self-contained page with latency by percentile and latency against load.
func (r *Report) WriteHTML(output io.Writer) error {
	page := r.report
	page.Facts = nil
	for _, conclusion := range r.conclusions {
		page.Facts = append(page.Facts, harness.Fact{Name: "Conclusion", Value: conclusion.Text})
	}
	page.Facts = append(page.Facts, r.report.Facts...)
	return page.WriteHTML(output)
}

// Err returns an error if an outage left records lost, doubled or reordered.
func (r *Report) Err() error {
	var failures []error
	for _, conclusion := range r.conclusions {
		failures = append(failures, conclusion.err)
	}
	return errors.Join(failures...)
}
