package policyfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/spelling"
)

// maxNodes bounds what aliases can multiply a file into. A rule has about seven.
const maxNodes = 2_000_000

// reader walks a file's nodes. It keeps the first mistake, and then finds nothing more.
type reader struct {
	path  string
	nodes int
	err   error
}

func (r *reader) fail(node *yaml.Node, format string, arguments ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("%s line %d: %w", r.path, node.Line, fmt.Errorf(format, arguments...))
	}
}

func (r *reader) resolve(node *yaml.Node) *yaml.Node {
	r.nodes++
	if r.nodes > maxNodes {
		r.fail(node, "with its aliases written out, the file has more than %d parts", maxNodes)
	}
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Tag == "!!null" && node.Value == ""
}

// text takes a scalar as it is written, so that a topic can be named no, 010 or null.
func (r *reader) text(node *yaml.Node, what string) string {
	resolved := r.resolve(node)
	unseen := func(character rune) bool {
		return !unicode.IsPrint(character) || strings.ContainsRune("‘’“”", character)
	}
	switch value := resolved.Value; {
	case resolved.Kind != yaml.ScalarNode || value == "":
		r.fail(node, "want %s", what)
	case resolved.Style&yaml.TaggedStyle != 0:
		r.fail(node, "%s before %s is a tag to YAML; put the text in quotes", resolved.Tag, what)
	case strings.ContainsFunc(value, unseen) || strings.TrimSpace(value) != value:
		r.fail(node, "%+.100q has a curly quote, an invisible character or a space at its end", value)
	}
	return resolved.Value
}

// items takes a single item for a list of one.
func (r *reader) items(node *yaml.Node, visit func(*yaml.Node)) {
	list := []*yaml.Node{node}
	if resolved := r.resolve(node); resolved.Kind == yaml.SequenceNode || isEmpty(resolved) {
		list = resolved.Content
	}
	for i := 0; i < len(list) && r.err == nil; i++ {
		visit(list[i])
	}
}

func (r *reader) entries(node *yaml.Node, what string, visit func(name string, key, value *yaml.Node)) {
	resolved, seen := r.resolve(node), map[string]int{}
	if resolved.Kind != yaml.MappingNode && !isEmpty(resolved) {
		r.fail(node, "want %s, each followed by a colon and a space", what)
	}
	for i := 0; i+1 < len(resolved.Content) && r.err == nil; i += 2 {
		key := resolved.Content[i]
		name := r.text(key, what)
		if line, repeated := seen[name]; repeated {
			r.fail(key, "%.100q is given twice, first on line %d", name, line)
		}
		seen[name] = key.Line
		visit(name, key, resolved.Content[i+1])
	}
}

// fields refuses any key that is not known, since a mistyped one could drop a denial.
func (r *reader) fields(node *yaml.Node, known []string, visit func(name string, value *yaml.Node)) {
	r.entries(node, "the keys "+strings.Join(known, ", "), func(name string, key, value *yaml.Node) {
		if slices.Contains(known, name) {
			visit(name, value)
		} else {
			r.fail(key, "unknown key %.100q%s", name, suggest(name, known))
		}
	})
}

func suggest(name string, known []string) string {
	dotted := make([]string, len(known))
	for i, key := range known {
		dotted[i] = spelling.Dotted(key)
	}
	if nearest, found := spelling.Nearest(name[:min(len(name), 100)], dotted); found {
		return "; did you mean " + known[slices.Index(dotted, nearest)] + "?"
	}
	return "; choose from " + strings.Join(known, ", ")
}
