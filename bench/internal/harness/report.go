package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/headgate-kafka/headgate/bench/internal/process"
)

// A Report is a set of results and the conditions that shaped them.
type Report struct {
	Title   string   `json:"title"`
	Facts   []Fact   `json:"facts"`
	Results []Result `json:"results"`
}

// A Fact is one condition of a run.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Machine describes the hardware and the toolchain.
func Machine() Fact {
	return Fact{"Machine", fmt.Sprintf("%d × %s, %s/%s, %s",
		runtime.NumCPU(), process.Processor(), runtime.GOOS, runtime.GOARCH, runtime.Version())}
}

// Markdown returns the title, the facts and each result.
func (r Report) Markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "## %s\n\n", r.Title)
	for _, fact := range r.Facts {
		fmt.Fprintf(&text, "- %s: %s\n", fact.Name, fact.Value)
	}
	text.WriteString("\n")
	for _, result := range r.Results {
		text.WriteString(result.Markdown())
	}
	return text.String()
}

// WriteJSON writes the report with every round's values.
func (r Report) WriteJSON(output io.Writer) error {
	encoder := json.NewEncoder(output)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
