package limits

import (
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	moduleRoot  = "../../../../"
	smallBudget = 128 << 20
)

// row is one line of the table.
type row struct {
	name    string
	value   int // 0 for "none"
	divisor int // of memory.limit; 0 if the row has no share
	setting string
	beyond  string
}

// under returns what the row allows under a memory budget.
func (r row) under(budget int) int {
	if r.divisor == 0 {
		return r.value
	}
	return min(r.value, budget/r.divisor)
}

// trials holds the trial of each row, by the row's name.
func trials() map[string]func(*trial) {
	all := map[string]func(*trial){}
	for _, section := range []map[string]func(*trial){
		connectionTrials, requestTrials, queueTrials, loginTrials, recordTrials, topicTrials, groupTrials, consumerGroupTrials, transactionTrials,
		proxyTrials, policyTrials, activityTrials, processTrials,
	} {
		maps.Copy(all, section)
	}
	return all
}

func TestEveryLimitInTheTable(t *testing.T) {
	unused := trials()
	for _, row := range readTable(t) {
		try, found := unused[row.name]
		if delete(unused, row.name); !found {
			t.Errorf("the row %q has no trial", row.name)
			continue
		}
		budgets := []int{smallBudget}
		if row.divisor != 0 {
			budgets = append(budgets, 2*row.value*row.divisor) // The share is then above the value.
		}
		for _, budget := range budgets {
			t.Run(testName(row.name)+" in "+strconv.Itoa(budget>>20)+" MiB", func(t *testing.T) {
				t.Parallel()
				x := &trial{T: t, row: row, budget: budget, limit: row.under(budget)}
				try(x)
				x.checkDefault()
				x.checkSurvival()
			})
		}
	}
	for name := range unused {
		t.Errorf("the trial %q has no row", name)
	}
}

// testName has no comma, which in the name of a temporary data directory would make it a list.
func testName(name string) string { return strings.NewReplacer(",", "", "/", "").Replace(name) }

func readTable(t *testing.T) []row {
	text, err := os.ReadFile(moduleRoot + "docs/limits.md")
	harness.Must(t, err)
	var rows []row
	for line := range strings.Lines(string(text)) {
		cells := strings.Split(strings.Trim(line, "|\n"), "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if len(cells) != 5 || cells[0] == "Limit" || cells[0] == "---" || strings.HasPrefix(cells[0], "**") {
			continue
		}
		r := row{name: cells[0], value: parseAmount(t, cells[1]), setting: strings.Trim(cells[3], "`"), beyond: cells[4]}
		if cells[2] != "" {
			r.divisor = parseAmount(t, strings.TrimPrefix(strings.TrimPrefix(cells[2], "1/"), "1 per "))
		}
		rows = append(rows, r)
	}
	return rows
}

var amountPattern = regexp.MustCompile(`^(\d+) ?(|bytes|KiB|MiB|GiB)$`)

// parseAmount reads a number as the table or "config show" writes it.
func parseAmount(t *testing.T, text string) int {
	if text == "none" || text == "unlimited" {
		return 0
	}
	match := amountPattern.FindStringSubmatch(strings.ReplaceAll(text, ",", ""))
	if match == nil {
		t.Fatalf("%q is not an amount", text)
	}
	number, err := strconv.Atoi(match[1])
	harness.Must(t, err)
	return number << map[string]int{"KiB": 10, "MiB": 20, "GiB": 30}[match[2]]
}
