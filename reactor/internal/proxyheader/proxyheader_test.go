package proxyheader

import (
	"fmt"
	"strings"
	"testing"
)

const loopback6 = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01"

var valid = map[string]string{
	"PROXY TCP4 192.0.2.1 192.0.2.2 1000 9092\r\n":                                                "{192.0.2.1:1000 192.0.2.2:9092}",
	"PROXY TCP6 2001:db8::1 ::1 65535 9092\r\n":                                                   "{[2001:db8::1]:65535 [::1]:9092}",
	"PROXY UNKNOWN\r\n":                                                                           "{invalid AddrPort invalid AddrPort}",
	binaryPrefix + "\x21\x11\x00\x0c\xc0\x00\x02\x01\xc0\x00\x02\x02\x03\xe8\x23\x84":             "{192.0.2.1:1000 192.0.2.2:9092}",
	binaryPrefix + "\x21\x11\x00\x0f\xc0\x00\x02\x01\xc0\x00\x02\x02\x03\xe8\x23\x84\x04\x00\x00": "{192.0.2.1:1000 192.0.2.2:9092}",
	binaryPrefix + "\x21\x21\x00\x24" + loopback6 + loopback6 + "\x03\xe8\x23\x84":                "{[::1]:1000 [::1]:9092}",
	binaryPrefix + "\x20\x00\x00\x00":                                                             "{invalid AddrPort invalid AddrPort}",
}

func TestHeaderIsReadOnlyOnceItIsWhole(t *testing.T) {
	for header, want := range valid {
		for cut := range len(header) {
			if _, length, err := Parse([]byte(header[:cut])); length != 0 || err != nil {
				t.Errorf("%q cut at %d: length %d, %v", header, cut, length, err)
			}
		}
		if ends, length, err := Parse([]byte(header + "payload\r\n")); err != nil || length != len(header) || fmt.Sprint(ends) != want {
			t.Errorf("%q: got %v, %d, %v", header, ends, length, err)
		}
	}
}

func TestBadHeadersAreNamed(t *testing.T) {
	for header, want := range map[string]string{
		"\x00\x00\x00\x10":                                "got none",
		"PROXY TCP4 192.0.2.1 nowhere 1 2\r\n":            "malformed",
		"PROXY \r\n":                                      "malformed",
		"PROXY TCP4 ::1 ::1 1 2\r\n":                      "malformed",
		"PROXY TCP4 192.0.2.1 192.0.2.2 65536 1\r\n":      "malformed",
		"PROXY " + strings.Repeat("x", maxTextBytes):      "does not end",
		binaryPrefix + "\x11\x11\x00\x00":                 "unknown version",
		binaryPrefix + "\x21\x11\x0f\xf1":                 "above the limit",
		binaryPrefix + "\x21\x11\x00\x04\x01\x02\x03\x04": "too short",
	} {
		if _, _, err := Parse([]byte(header)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", header, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for header := range valid {
		f.Add([]byte(header))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		ends, length, err := Parse(data)
		if err == nil && length == 0 && len(data) >= MaxBytes {
			t.Fatal("it waits beyond its limit")
		}
		if again, same, _ := Parse(data[:length]); length > 0 && (again != ends || same != length) {
			t.Fatal("the result depends on what follows the header")
		}
	})
}
