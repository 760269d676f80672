package settings

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

const (
	referencePath   = "../../../../docs/configuration.md"
	referenceMarker = "<!-- The rest is generated: go test ./cmd/headgate/internal/settings -update -->\n"
)

var update = flag.Bool("update", false, "write the reference in docs/configuration.md")

func reference() string {
	var page strings.Builder
	for _, rows := range groups() {
		fmt.Fprintf(&page, "\n### %s\n\nFor %s.\n\n", rows[0].group, rows[0].backend.describe())
		page.WriteString("| Key | Form | Default | Changes by | Meaning |\n|---|---|---|---|---|\n")
		for _, row := range rows {
			help := row.help
			if row.perListener {
				help += " Per listener."
			}
			for _, alias := range row.aliases {
				help += " Also `" + alias.key + "`."
			}
			standard := row.describeDefault()
			if standard == row.value.text() {
				standard = "`" + standard + "`"
			}
			fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s |\n", row.key, strings.ReplaceAll(row.value.kind, "|", ", "), standard, row.change, help)
		}
	}
	return page.String()
}

func TestTheReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	introduction, _, _ := strings.Cut(string(page), referenceMarker)
	want := introduction + referenceMarker + reference()
	if *update {
		if err := os.WriteFile(referencePath, []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Error("docs/configuration.md is out of date: run go test ./cmd/headgate/internal/settings -update")
	}
}
