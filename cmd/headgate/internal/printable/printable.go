// Package printable makes text from clients and brokers safe to show on a terminal.
package printable

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text returns s with an escape such as \x1b or \u202e in place of each byte that is not
// UTF-8, and of each character that a terminal would obey or hide. It leaves its own output alone.
func Text(s string) string { return escape(s, false) }

var withinLine = regexp.MustCompile(`[^\n\t]+`)

// Messages passes each write through [Text], but keeps line feeds and tabs. A write must hold whole characters.
type Messages struct{ To io.Writer }

func (m Messages) Write(message []byte) (int, error) {
	if _, err := io.WriteString(m.To, withinLine.ReplaceAllStringFunc(string(message), Text)); err != nil {
		return 0, err
	}
	return len(message), nil
}

// Name is [Text] of at most limit characters of s. An ellipsis stands for the rest.
func Name(s string, limit int) string {
	for offset := range s {
		if limit--; limit < 0 {
			return Text(s[:offset]) + "…"
		}
	}
	return Text(s)
}

// JSON returns a document from encoding/json with the same meaning, in which whatever [Text] would escape is escaped.
func JSON(document []byte) []byte {
	out := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if visible(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// ShellWord returns one word that bash and zsh read as exactly s, and that is safe to show.
// No argument can hold a NUL, so those shells end the word there.
func ShellWord(s string) string {
	switch {
	case plainWord.MatchString(s):
		return s
	case Text(s) == s && !strings.ContainsAny(s, `'\`):
		return "'" + s + "'"
	}
	return "$'" + escape(s, true) + "'"
}

func escape(s string, forShell bool) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		// A quote is escaped as a byte too: a shell that does not know $'...' must still see one word.
		switch invalid := r == utf8.RuneError && size == 1; {
		case !invalid && visible(r) && (!forShell || r != '\'' && r != '\\'):
			out.WriteString(s[:size])
		case size == 1 || forShell:
			for _, b := range []byte(s[:size]) {
				fmt.Fprintf(&out, `\x%02x`, b)
			}
		case r <= 0xffff:
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
		s = s[size:]
	}
	return out.String()
}

// visible also refuses the selectors and fillers on whose width terminals disagree.
func visible(r rune) bool {
	return unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}
