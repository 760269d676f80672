// Package propertiesfile reads Java .properties files in the forms that editors
// leave them in: with a byte-order mark, any line ending, trailing spaces, and in
// UTF-8, UTF-16 or Java's own Latin-1.
package propertiesfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
)

// maxFileBytes keeps a wrong path, such as a log segment, from filling memory.
const maxFileBytes = 1 << 20

// Entry is one key with its value.
type Entry struct{ Key, Value string }

// Read returns the entries of the file at path.
func Read(path string) ([]Entry, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is over 1 MiB, too large for a properties file", path)
	}
	entries, err := Parse(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return entries, nil
}

// Parse returns the entries of a file in order. Of a repeated key the last value
// counts, as in Java.
func Parse(content []byte) ([]Entry, error) {
	text := decode(content)
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("not a text file; save it as UTF-8")
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(normalizeLines(text)))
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

func decode(content []byte) string {
	switch {
	case bytes.HasPrefix(content, []byte{0xFF, 0xFE}):
		return decodeUTF16(content, binary.LittleEndian)
	case bytes.HasPrefix(content, []byte{0xFE, 0xFF}):
		return decodeUTF16(content, binary.BigEndian)
	case utf8.Valid(content):
		return string(content)
	}
	var latin1 strings.Builder
	for _, b := range bytes.TrimPrefix(content, []byte("\uFEFF")) {
		latin1.WriteRune(rune(b))
	}
	return latin1.String()
}

func decodeUTF16(content []byte, order binary.ByteOrder) string {
	units := make([]uint16, len(content)/2)
	for i := range units {
		units[i] = order.Uint16(content[2*i:])
	}
	return string(utf16.Decode(units))
}

// normalizeLines trims every line. Java would read a space after a continuation's
// backslash as an escaped space, and the next line as a new key, which nobody means.
// Byte-order marks can start any line of files that were joined with cat.
func normalizeLines(text string) string {
	var normal strings.Builder
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		normal.WriteString(strings.TrimFunc(line, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' }))
		normal.WriteByte('\n')
	}
	return normal.String()
}
