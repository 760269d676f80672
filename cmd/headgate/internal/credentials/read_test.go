package credentials

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRead(t *testing.T) {
	for name, test := range map[string]struct{ content, want string }{
		"plain":           {"mechanism=PLAIN\nusername=alice\npassword=hunter2\n", `"alice" with PLAIN`},
		"from Windows":    {"\ufeffmechanism = scram-sha-256\r\nusername = alice\r\npassword = hunter2", `"alice" with SCRAM-SHA-256`},
		"kcat's names":    {"sasl.mechanisms=PLAIN\nsasl.username=alice\nsasl.password=hunter2", `"alice" with PLAIN`},
		"no mechanism":    {"username=alice\npassword=hunter2\n", "needs three lines"},
		"a bare password": {"mechanism=PLAIN\nusername=alice\nhunter2\n", "entry 3 is none of"},
		"GSSAPI":          {"mechanism=GSSAPI\nusername=alice\npassword=hunter2\n", `"GSSAPI" is not one of PLAIN`},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "login.properties")
			if err := os.WriteFile(path, []byte(test.content), 0o600); err != nil {
				t.Fatal(err)
			}
			var got string
			if credentials, err := Read(path); err != nil {
				got = err.Error()
			} else {
				got = credentials.String()
			}
			if !strings.Contains(got, test.want) || strings.Contains(got, "hunter2") {
				t.Errorf("got %s, want %s and no password", got, test.want)
			}
		})
	}
}
