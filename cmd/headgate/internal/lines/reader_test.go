package lines

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// readAll shows an error as its text in angle brackets.
func readAll(input io.Reader, limit int) (lines []string) {
	reader := NewReader(input, limit)
	for {
		line, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			return lines
		case err == nil:
			lines = append(lines, string(line))
		default:
			if lines = append(lines, shown(err)); !errors.Is(err, ErrTooLong) {
				return lines
			}
		}
	}
}

func shown(err error) string { return "<" + err.Error() + ">" }

func TestLines(t *testing.T) {
	const limit = 3 * bufferBytes
	longest := strings.Repeat("x", limit)
	for name, test := range map[string]struct {
		input string
		want  []string
	}{
		"nothing":               {"", nil},
		"only a mark":           {"\ufeff", nil},
		"LF":                    {"a\nb\n", []string{"a", "b"}},
		"CRLF":                  {"a\r\nb\r\n", []string{"a", "b"}},
		"no last newline":       {"a\nb", []string{"a", "b"}},
		"empty lines":           {"\n\r\na\n\n", []string{"", "", "a", ""}},
		"CR inside a line":      {"a\rb\n", []string{"a\rb"}},
		"UTF-8 mark":            {"\ufeffa\xff\n\ufeffb", []string{"a\xff", "\ufeffb"}},
		"UTF-16LE":              {"\xff\xfea\x00\r\x00\n\x00\xe9\x00", []string{"a", "é"}},
		"UTF-16BE":              {"\xfe\xff\x00a\x00\n\x00\xe9\x00\n", []string{"a", "é"}},
		"binary":                {"\xff\x00\x01\n", []string{"\xff\x00\x01"}},
		"at the limit":          {longest + "\r\n" + longest, []string{longest, longest}},
		"over the limit":        {"a\n" + longest + "y\nb\n" + longest + longest, []string{"a", shown(ErrTooLong), "b", shown(ErrTooLong)}},
		"CR endings":            {"a\rb\r", []string{shown(ErrCarriageReturns)}},
		"zeros between letters": {"a\x00b\x00c\x00d\x00\n", []string{"a\x00b\x00c\x00d\x00"}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, input := range []io.Reader{strings.NewReader(test.input), iotest.OneByteReader(strings.NewReader(test.input))} {
				if got := readAll(input, limit); !slices.Equal(got, test.want) {
					t.Errorf("got %.40q, want %.40q", got, test.want)
				}
			}
		})
	}
}

func TestLineCutShortByAnErrorIsNotReturned(t *testing.T) {
	broken := errors.New("disk failed")
	got := readAll(io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(broken)), 100)
	if want := []string{"whole", shown(broken)}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzLines(f *testing.F) {
	for _, seed := range []string{"a\r\nb", "\n\n", "\xff\xfea\x00", "a\r\r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		readAll(strings.NewReader(rest), 4)
		input := "first\n" + rest
		want := strings.Split(strings.TrimSuffix(input, "\n"), "\n")
		for i := range want {
			want[i] = strings.TrimSuffix(want[i], "\r")
		}
		if got := readAll(strings.NewReader(input), len(input)); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
