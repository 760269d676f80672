package policyfile

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/policy"
	"github.com/headgate-kafka/headgate/wire/client"
)

const clean = `principals:
  "User:alice":
    allow:
      - {topic: "orders-*", operations: [Read, Write]}
      - {topic: "010", operations: [DescribeConfigs]}
    deny:
      - {group: "no", operations: [All]}
    quotas: {producer_byte_rate: 1MiB, request_rate: 2000}
`

func parse(text string) (policy.Document, error) {
	return Parse("p.yaml", []byte(text), func(path string) (*client.Credentials, error) { return nil, fmt.Errorf("no %s", path) })
}

func TestAFileMeansTheSameHoweverItWasSaved(t *testing.T) {
	want, err := parse(clean)
	if got := fmt.Sprint(want.Principals, err); got != "map[User:alice:{[{false TOPIC orders- true [READ WRITE] 4} "+
		"{false TOPIC 010 false [DESCRIBE_CONFIGS] 5} {true GROUP no false [ALL] 7}] {1048576 0 2000 0} map[] <nil>}] <nil>" {
		t.Fatal(got)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"), "a byte-order mark": "\uFEFF" + clean, "UTF-16": wide,
		"no quotes": strings.ReplaceAll(clean, `"`, ""), "trailing spaces": strings.ReplaceAll(clean, "\n", "  \n"), "no last newline": strings.TrimSpace(clean),
		"a Latin-1 comment": clean + "# f\xfcr alle\n", "an end marker": clean + "---\n",
		"other spellings": strings.NewReplacer("[All]", "all", "DescribeConfigs", "DESCRIBE_CONFIGS", "1MiB", "1024 KiB/s").Replace(clean),
	} {
		if got, err := parse(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAMistakeIsNamedByItsLine(t *testing.T) {
	for _, c := range [][3]string{
		{"deny:", "denny:", `line 6: unknown key "denny"; did you mean deny?`},
		{"deny:", "allow:", `line 6: "allow" is given twice, first on line 3`},
		{"    deny:", "\tdeny:", "line 6: it is indented with a tab"},
		{"    deny:", "  \tdeny:", "line 6: it is indented with a tab"},
		{"    deny:", "\u00a0\u00a0\u00a0\u00a0deny:", "line 6: it has the invisible character U+00A0"},
		{`{group: "no", operations: [All]}`, "group:\u00a0no\n        operations: All", "line 7: it has the invisible character U+00A0"},
		{"principals:", "```yaml\nprincipals:", "line 1: ``` is Markdown"},
		{"2000}\n", "2000}\n```\n", "line 9: ``` is Markdown"},
		{"principals:", "# a\u00a0comment\r\t\r```\rprincipals:", "line 3: ``` is Markdown"},
		{`"orders-*", operations: [Read, Write]}`, "*, operations: Read}\n      - {topic: a,\n      \toperations: Read}", "put a name with a * in quotes"},
		{"    deny:", "  deny:", "line 8"},
		{`"User:alice"`, "“User:alice”", "line 2: \"\\u201cUser:alice\\u201d\" has a curly quote"},
		{"User:alice", "User: alice", "line 2"},
		{"User:alice", "User:al*", "cannot be a prefix"},
		{"orders-*", "*-orders", "line 4: \"*-orders\": a * can stand only at the end"},
		{`"orders-*"`, "*", "put a name with a * in quotes"},
		{"orders-*", "a, b", "cannot be a topic's name"},
		{`"no"`, "!secret x", "line 7: !secret before"},
		{`"no"`, "gr\xfcn", "line 7: it is not UTF-8"},
		{`group: "no"`, "group: a, topic: b", "line 7: a rule names one resource"},
		{"[All]", "[Write]", `line 7: "Write" is no operation on a group`},
		{"[All]", "[]", "line 7: a rule needs a resource and operations"},
		{"1MiB", "1M", "line 8: producer_byte_rate"},
		{"2000", "0", "want more than 0"},
		{"2000", "2.000", "want a whole number"},
		{"    quotas", "    upstream_credentials_file: a.properties\n    quotas", "line 8: upstream_credentials_file: no a.properties"},
		{"    deny:", "---\n    deny:", "line 6: a second document"},
		{clean, "", "is empty"},
		{clean, "principals:\n", "cut short"},
	} {
		if _, err := parse(strings.Replace(clean, c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestAliasesCannotMultiplyWithoutLimit(t *testing.T) {
	text := "principals:\n  User:0: &p {allow: [&r {topic: t, operations: Read}" + strings.Repeat(", *r", 999) + "]}\n"
	if document, err := parse(text + "  User:1: *p\n"); err != nil || len(document.Principals["User:1"].Rules) != 1000 {
		t.Fatal(err)
	}
	for user := 1; user < 1000; user++ {
		text += fmt.Sprintf("  User:%d: *p\n", user)
	}
	if _, err := parse(text); err == nil || !strings.Contains(err.Error(), "more than 2000000 parts") {
		t.Error(err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add("principals: &a {User:a: *a}")
	f.Fuzz(func(t *testing.T, text string) {
		document, err := parse(text)
		if err == nil {
			handlers.NewPolicy(document, false)
		} else if !strings.HasPrefix(err.Error(), "p.yaml ") {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}
