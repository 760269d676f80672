package topicconfig

import (
	"os"
	"strings"
	"testing"
)

func TestValuesAreNormalizedOrRefusedByName(t *testing.T) {
	const refused = "refused"
	for _, test := range []struct{ name, value, want string }{
		{"retention.ms", " +007 ", "7"},
		{"retention.ms", "-2", refused},
		{"retention.ms", "1.5", refused},
		{"retention.ms", "", refused},
		{"segment.bytes", "2147483648", refused},
		{"preallocate", "TRUE", "true"},
		{"preallocate", "yes", refused},
		{"min.cleanable.dirty.ratio", "1", "1.0"},
		{"min.cleanable.dirty.ratio", "1e-2", "0.01"},
		{"min.cleanable.dirty.ratio", "NaN", refused},
		{"min.cleanable.dirty.ratio", "1.1", refused},
		{"cleanup.policy", "compact , delete,compact", "compact,delete"},
		{"cleanup.policy", "compact,", refused},
		{"compression.type", "GZIP", refused},
		{"compression.gzip.level", "0", refused},
		{"leader.replication.throttled.replicas", "0:1, 1:1", "0:1,1:1"},
		{"leader.replication.throttled.replicas", "0", refused},
		{"leader.replication.throttled.replicas", strings.Repeat("0:1,", maxValueBytes), refused},
		{"no.such.key", "1", refused},
	} {
		normal, err := Normalize(map[string]string{test.name: test.value}, nil)
		got := normal[test.name]
		if err != nil && strings.Contains(err.Error(), test.name) {
			got = refused
		}
		if got != test.want {
			t.Errorf("%s=%.40q: got %q (%v), want %q", test.name, test.value, got, err, test.want)
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/compatibility.md")
	if err != nil {
		t.Fatal(err)
	}
	withEffect, withoutEffect, _ := strings.Cut(string(page), "### Accepted without effect")
	for _, key := range Keys {
		section := withEffect
		if key.Inert {
			section = withoutEffect
		}
		if !strings.Contains(section, "`"+key.Name+"`") {
			t.Errorf("%s is missing from its section of the page", key.Name)
		}
	}
}

// What is described must be accepted back, unchanged.
func FuzzNormalize(f *testing.F) {
	for _, key := range Keys {
		f.Add(key.Name, key.Default)
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		key := Find(name)
		if key == nil {
			return
		}
		normal, err := key.Normalize(value)
		if err != nil {
			if value == key.Default {
				t.Fatalf("the default is refused: %v", err)
			}
			return
		}
		if again, err := key.Normalize(normal); err != nil || again != normal {
			t.Fatalf("%q became %q, and then %q (%v)", value, normal, again, err)
		}
	})
}
