package schema

import (
	_ "embed"
	"math"
	"strconv"
	"strings"

	"github.com/headgate-kafka/headgate/wire"
)

// table has a comment that explains its notation, and then a paragraph for each
// API, in the order of their keys.
//
//go:embed table.txt
var table string

var paragraphs = strings.Split(table, "\n\n")[1:]

// Newest returns the newest version of an API that the table describes, or -1.
// It is wire's MaxVersion, unless a program is built with a newer kmsg.
func Newest(key wire.APIKey) int16 {
	if key < 0 || int(key) >= len(paragraphs) {
		return -1
	}
	heading, _, _ := strings.Cut(paragraphs[key], "\n")
	_, newest, _ := strings.Cut(heading, "@0-")
	return int16(number(newest))
}

// A definition is a field as the table describes it.
type definition struct {
	kind           Kind
	oldest, newest int16
	tag            int // -1 for a field that is not tagged

	array, nullable bool
	primitive       string       // empty for a structure
	fields          []definition // of a structure
}

// definitions returns the request and the response of an API.
func definitions(key wire.APIKey) (request, response definition) {
	words := strings.Fields(paragraphs[key])[1:] // after the heading
	messages, _ := parseFields(words)
	return messages[0], messages[1]
}

// parseFields reads up to a closing brace, and returns the words after it.
func parseFields(words []string) (fields []definition, rest []string) {
	for len(words) > 0 && words[0] != "}" {
		field := parseField(words[0])
		words = words[1:]
		if field.primitive == "" {
			field.fields, words = parseFields(words[1:]) // after the opening brace
		}
		fields = append(fields, field)
	}
	return fields, words[min(1, len(words)):]
}

func parseField(word string) definition {
	word, mark, _ := strings.Cut(word, "=")
	word, tag, tagged := strings.Cut(word, "#")
	word, versions, limited := strings.Cut(word, "@")
	_, form, _ := strings.Cut(word, ":")

	field := definition{kind: kindsByName[mark], newest: math.MaxInt16, tag: -1}
	form, field.array = strings.CutPrefix(form, "[]")
	field.primitive, field.nullable = strings.CutPrefix(form, "*")
	if tagged {
		field.tag = number(tag)
	}
	if oldest, newest, closed := strings.Cut(versions, "-"); closed {
		field.oldest, field.newest = int16(number(oldest)), int16(number(newest))
	} else if limited {
		field.oldest = int16(number(strings.TrimSuffix(versions, "+")))
	}
	return field
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	if err != nil {
		panic("schema: table.txt: " + err.Error())
	}
	return value
}
