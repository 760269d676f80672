package propertiesfile

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const clean = "listeners=A://:1,B://:2\ndata.dir=/srv/données/${x}\n"

func inUTF16(order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + clean)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

var forms = map[string]string{
	"clean":                  clean,
	"byte-order mark":        "\uFEFF" + clean,
	"joined files":           "\uFEFF" + strings.Replace(clean, "\n", "\n\uFEFF", 1),
	"CRLF":                   strings.ReplaceAll(clean, "\n", "\r\n"),
	"CR":                     strings.ReplaceAll(clean, "\n", "\r"),
	"colon":                  strings.ReplaceAll(clean, "=", ": "),
	"spaces around equals":   strings.ReplaceAll(clean, "=", " \t= "),
	"no-break spaces":        strings.ReplaceAll(clean, "=", "\u00a0=\u00a0"),
	"trailing spaces":        strings.ReplaceAll(clean, "\n", " \t\n"),
	"no final newline":       strings.TrimSpace(clean),
	"continuation":           strings.Replace(clean, ",", ",\\\n    ", 1),
	"continuation and CRLF":  strings.Replace(clean, ",", ",\\\r\n    ", 1),
	"continuation and space": strings.Replace(clean, ",", ",\\  \n    ", 1),
	"comments":               "# a=b\n  ! c\\\n\n" + clean,
	"repeated key":           "listeners=old\n" + clean,
	"escapes":                strings.NewReplacer("é", `\u00e9`, ":", `\:`).Replace(clean),
	"a comment in Latin-1":   "# donn\xe9es\n" + clean,
	"UTF-16 little-endian":   inUTF16(binary.LittleEndian),
	"UTF-16 big-endian":      inUTF16(binary.BigEndian),
}

func TestEveryFormReadsAsTheCleanFile(t *testing.T) {
	want := []Entry{{"listeners", "A://:1,B://:2"}, {"data.dir", "/srv/données/${x}"}}
	for name, content := range forms {
		if got, err := Parse([]byte(content)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestWhatIsNotUTF8IsRefusedWithItsLine(t *testing.T) {
	for content, line := range map[string]string{
		"a\x00=\x00b\x00":          "line 1",
		"#\x00 \x00":               "line 1",
		"a=b\r\ndir=donn\xe9es":    "line 2",
		"a=b\npassword=a\\\n#\xe9": "line 3",
	} {
		if _, err := Parse([]byte(content)); err == nil || !strings.Contains(err.Error(), line+": it is not UTF-8") {
			t.Errorf("%q: got %v, want %s and advice to save as UTF-8", content, err, line)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, content := range forms {
		f.Add([]byte(content))
	}
	f.Add([]byte("a=\\u12"))
	f.Fuzz(func(t *testing.T, content []byte) {
		entries, _ := Parse(content)
		for _, entry := range entries {
			if entry.Value != strings.TrimSpace(entry.Value) {
				t.Errorf("untrimmed value %q", entry.Value)
			}
		}
	})
}
