package deploy

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// A query is PromQL and the text that is shown with its result.
type query struct{ expression, caption string }

func dashboardQueries(t *testing.T) (queries []query) {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	harness.Must(t, json.Unmarshal([]byte(shipped(t, "deploy/dashboard.json")), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, query{expression: variable.Query})
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{target.Expr, target.LegendFormat})
		}
	}
	return queries
}

func alertQueries(t *testing.T) (queries []query) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Expr        string
				Annotations struct{ Summary string }
			}
		}
	}
	harness.Must(t, yaml.Unmarshal([]byte(shipped(t, "deploy/alerts.yaml")), &file))
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			queries = append(queries, query{rule.Expr, rule.Annotations.Summary})
		}
	}
	return queries
}

var (
	selectorPattern = regexp.MustCompile(`\b(up\b|\w*_\w+)(?:\{([^}]*)\})?(\(?)`) // a final parenthesis marks a function
	matcherPattern  = regexp.MustCompile(`(\w+)=~?"([^"]*)"`)
	groupingPattern = regexp.MustCompile(`(?:by|without) \(([^)]*)\)`)
	captionPattern  = regexp.MustCompile(`\{\{(?: \$labels\.)?(\w+) ?\}\}`)
)

// A catalog holds the values of each label of each metric.
type catalog map[string]map[string][]string

func (c catalog) add(scrape string) {
	for line := range strings.Lines(scrape) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		name := line[:strings.IndexAny(line, "{ ")]
		if c[name] == nil {
			c[name] = map[string][]string{"job": {"headgate"}, "instance": {"$instance"}} // Prometheus adds these
		}
		for _, label := range matcherPattern.FindAllStringSubmatch(line, -1) {
			c[name][label[1]] = append(c[name][label[1]], label[2])
		}
	}
}

// faults lists the metrics, labels and label values that q names and no server has.
func (c catalog) faults(q query) (faults []string) {
	var labels []string
	for _, grouping := range groupingPattern.FindAllStringSubmatch(q.expression, -1) {
		labels = append(labels, strings.Split(grouping[1], ", ")...)
	}
	for _, label := range captionPattern.FindAllStringSubmatch(q.caption, -1) {
		labels = append(labels, label[1])
	}
	selectors := slices.DeleteFunc(selectorPattern.FindAllStringSubmatch(q.expression, -1), func(match []string) bool {
		return match[3] != "" || match[1] == "__rate_interval"
	})
	if len(selectors) == 0 {
		return []string{"it names no metric"}
	}
	for _, selector := range selectors {
		name, served := selector[1], c[selector[1]]
		for _, label := range labels {
			if served[label] == nil {
				faults = append(faults, fmt.Sprintf("%s has no label %s", name, label))
			}
		}
		if served == nil {
			faults = append(faults, name+" is not served")
		}
		for _, matcher := range matcherPattern.FindAllStringSubmatch(selector[2], -1) {
			for value := range strings.SplitSeq(matcher[2], "|") {
				if !slices.Contains(served[matcher[1]], value) {
					faults = append(faults, fmt.Sprintf("%s has no series with %s=%q", name, matcher[1], value))
				}
			}
		}
	}
	return faults
}

func TestTheDashboardAndTheAlertsNameOnlyWhatIsServed(t *testing.T) {
	t.Parallel()
	served := catalog{}
	served.add("up 1\n" + harness.ScrapeEveryMetric(t))

	for file, queries := range map[string][]query{"dashboard.json": dashboardQueries(t), "alerts.yaml": alertQueries(t)} {
		if len(queries) < 10 {
			t.Errorf("found only %d queries in %s", len(queries), file)
		}
		for _, q := range queries {
			if faults := served.faults(q); faults != nil {
				t.Errorf("%s: %s: %s", file, q.expression, strings.Join(faults, "; "))
			}
		}
	}

	for _, wrong := range []query{
		{expression: `headgate_ready + headgate_redy`},
		{expression: `headgate_ready + process_open_fds`},
		{expression: `headgate_workers{plain="data"}`},
		{expression: `headgate_workers{plane=~"data|date"}`},
		{expression: `sum by (topic) (headgate_requests_total)`},
		{expression: `headgate_ready`, caption: "{{listener}}"},
		{expression: `headgate_ready`, caption: "{{ $labels.listener }}"},
		{expression: `1`},
	} {
		if served.faults(wrong) == nil {
			t.Errorf("the check passes %+v", wrong)
		}
	}
}
