// Package propertiesfile reads Java .properties files in the forms that editors
// leave them in: with a byte-order mark, any line ending, trailing spaces, and in
// UTF-8 or marked UTF-16.
package propertiesfile

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/magiconair/properties"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/inputfile"
)

// maxFileBytes keeps a wrong path, such as a log segment, from filling memory.
const maxFileBytes = 1 << 20

// Entry is one key with its value.
type Entry struct{ Key, Value string }

// ReadContent returns the bytes of the file at path, for Parse.
func ReadContent(path string) ([]byte, error) { return inputfile.Read(path, maxFileBytes) }

// Read returns the entries of the file at path.
func Read(path string) ([]Entry, error) {
	content, err := ReadContent(path)
	if err != nil {
		return nil, err
	}
	entries, err := Parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return entries, nil
}

// Parse returns the entries of a file in order. Of a repeated key the last value
// counts, as in Java.
func Parse(content []byte) ([]Entry, error) { return parse(inputfile.Text(content)) }

// ParseWithoutEscapes is Parse for the files of librdkafka's tools, in which a
// backslash stands for itself.
func ParseWithoutEscapes(content []byte) ([]Entry, error) {
	return parse(strings.ReplaceAll(inputfile.Text(content), `\`, `\\`))
}

func parse(text string) ([]Entry, error) {
	text, err := normalizeLines(text)
	if err != nil {
		return nil, err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(text))
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, key := range loaded.Keys() {
		value, _ := loaded.Get(key)
		entries = append(entries, Entry{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)})
	}
	return entries, nil
}

// normalizeLines trims every line. Java would read a space after a continuation's
// backslash as an escaped space, and the next line as a new key, which nobody means.
// Byte-order marks can start any line of files that were joined with cat.
//
// A comment may be in any encoding, such as the Latin-1 of an old file. Other lines must have been decoded whole.
func normalizeLines(text string) (string, error) {
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
	continued := false
	for i, line := range lines {
		line = strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		lines[i] = line
		if !continued && strings.IndexAny(line, "#!") == 0 && !strings.ContainsRune(line, 0) {
			continue
		}
		if err := inputfile.CheckText(line); err != nil {
			return "", fmt.Errorf("line %d: %w", i+1, err)
		}
		continued = strings.HasSuffix(line, `\`)
	}
	return strings.Join(lines, "\n") + "\n", nil
}
