package policyfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/inputfile"
)

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decode returns an error that can follow the file's name.
func decode(text string) (*yaml.Node, error) {
	lines := strings.Split(lineEndings.Replace(text), "\n")
	for number, line := range lines {
		if err := checkCharacters(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", number+1, err)
		}
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("is empty; write principals: {} to deny everybody")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainSyntax(err, lines)
		case isEmpty(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins; remove the ---", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// checkCharacters runs before the parser, which takes a no-break space for a letter and then fails on some later line.
func checkCharacters(line string) error {
	setting, _, _ := strings.Cut(line, "#")
	for _, character := range setting {
		if character != ' ' && unicode.In(character, unicode.Zs, unicode.Cf) {
			return fmt.Errorf("it has the invisible character %U, as text from a web page can; type the line again", character)
		}
	}
	return inputfile.CheckText(setting)
}

// explainSyntax names the cause where the parser says only that a character cannot start a token.
func explainSyntax(err error, lines []string) error {
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok && syntax.Mark.Line >= 1 && syntax.Mark.Line <= len(lines) {
		switch line := strings.TrimLeft(lines[syntax.Mark.Line-1], " "); {
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("line %d: ``` is Markdown, not YAML; remove the line", syntax.Mark.Line)
		case strings.HasPrefix(line, "\t"):
			return fmt.Errorf("line %d: it is indented with a tab; indent with spaces", syntax.Mark.Line)
		}
	}
	return fmt.Errorf(`%s (indent with spaces, and put a name with a * in quotes)`, strings.TrimPrefix(err.Error(), "yaml: "))
}
