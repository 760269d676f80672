package printable

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

var shown = map[string]string{
	"orders-7":             "orders-7",
	"注文 é":                 "注文 é",
	"\x1b[2J\x1b]0;x\a":    `\x1b[2J\x1b]0;x\x07`,
	"a\r\nb\tc\x7f":        `a\x0d\x0ab\x09c\x7f`,
	"\u009b31m":            `\u009b31m`,
	"abc\u202efed\u2066":   `abc\u202efed\u2066`,
	"zero\u200bwidth":      `zero\u200bwidth`,
	"\xff\xc3(\ufffd":      `\xff\xc3(` + "\ufffd",
	"\u3164\U000e0041":     `\u3164\U000e0041`,
	`it's $(echo x) "\n"!`: `it's $(echo x) "\n"!`,
	"; echo `echo y` *":    "; echo `echo y` *",
	"=ls":                  "=ls",
	"":                     "",
}

func TestTextEscapesWhatATerminalWouldObeyOrHide(t *testing.T) {
	for text, want := range shown {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestBashReadsAShellWordAsTheText(t *testing.T) {
	for text := range shown {
		word := ShellWord(text)
		got, err := exec.Command("bash", "-c", "printf '[%s]' "+word).Output()
		if err != nil || string(got) != "["+text+"]" {
			t.Errorf("bash reads %s as %q, %v; want %q", word, got, err, text)
		}
	}
}

func TestJSONKeepsItsMeaning(t *testing.T) {
	for text := range shown {
		document, _ := json.Marshal(text)
		var want, got string
		if safe := JSON(document); json.Unmarshal(document, &want) != nil || json.Unmarshal(safe, &got) != nil || got != want || Text(string(safe)) != string(safe) {
			t.Errorf("%s became %s", document, safe)
		}
	}
}

func TestNameIsCutBetweenCharacters(t *testing.T) {
	if got := Name("注\x1b文字", 3) + Name("abc", 3); got != `注\x1b文…abc` {
		t.Error(got)
	}
}

func FuzzNothingUnprintableIsLeft(f *testing.F) {
	for text := range shown {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, got := range []string{Text(text), ShellWord(text)} {
			if !utf8.ValidString(got) || strings.ContainsFunc(got, func(r rune) bool { return !unicode.IsPrint(r) }) || Text(got) != got {
				t.Errorf("%q became %q", text, got)
			}
		}
	})
}
