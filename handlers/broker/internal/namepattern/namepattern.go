// Package namepattern compiles the regular expressions with which clients choose names, at a bounded cost.
package namepattern

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

const (
	// maxPatternSteps bounds a regular expression, both as text and with its repeats written out. Matching one name
	// can take that many steps for each of its characters.
	maxPatternSteps = 8 << 10
	// unicodeSteps is charged for each part of an expression that goes beyond ASCII. Few names do, and parsing
	// one can take thousands of times its length.
	unicodeSteps = 64
)

var errLargePattern = fmt.Errorf("it is longer than %d characters, with its repeats written out and %d for each that is beyond ASCII", maxPatternSteps, unicodeSteps)

// Compile returns a test for whole names.
func Compile(text string) (matches func(name string) bool, err error) {
	beyondASCII := strings.Count(text, `\p`) + strings.Count(text, `\P`) + strings.Count(text, `\x{`) + len(text) - utf8.RuneCountInString(text)
	if len(text)+beyondASCII*unicodeSteps > maxPatternSteps {
		return nil, errLargePattern
	}
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, err
	}
	if stepsOf(parsed) > maxPatternSteps {
		return nil, errLargePattern
	}
	expression, err := regexp.Compile(text)
	if err != nil {
		return nil, err
	}
	// The longest match is the whole name if that matches at all. Anchors would be simpler, but the text could escape them.
	expression.Longest()
	return func(name string) bool {
		at := expression.FindStringIndex(name)
		return at != nil && at[0] == 0 && at[1] == len(name)
	}, nil
}

// stepsOf is about the size of an expression with its repeats written out, as compiling does.
func stepsOf(parsed *syntax.Regexp) int {
	steps := 0
	for _, part := range parsed.Sub {
		steps += stepsOf(part)
	}
	switch parsed.Op {
	case syntax.OpLiteral:
		return len(parsed.Rune)
	case syntax.OpRepeat:
		return steps * max(parsed.Min, parsed.Max, 1)
	default:
		return steps + 1
	}
}
