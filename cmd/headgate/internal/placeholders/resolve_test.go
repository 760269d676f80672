package placeholders

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestResolve(t *testing.T) {
	root := t.TempDir()
	allowed, other := filepath.Join(root, "secrets"), filepath.Join(root, "secrets-other")
	if err := errors.Join(os.Mkdir(allowed, 0o700), os.Mkdir(other, 0o700),
		os.WriteFile(allowed+"/a.properties", []byte("a:b=1\nkey=from a file\n"), 0o600),
		os.WriteFile(allowed+"/key", []byte("from a directory\r\n"), 0o600),
		os.WriteFile(other+"/key", []byte("key=elsewhere"), 0o600), os.Symlink(other, allowed+"/link"),
	); err != nil {
		t.Fatal(err)
	}
	declared := map[string]string{
		"config.providers":           "env, f,dir,vault",
		"config.providers.env.class": classPrefix + "EnvVarConfigProvider", "config.providers.f.class": classPrefix + "FileConfigProvider",
		"config.providers.dir.class": classPrefix + "DirectoryConfigProvider", "config.providers.vault.class": "com.example.Vault",
	}
	for _, c := range []struct{ parameter, text, want, refusal string }{
		{"", "${env:BASE}/${env:EMPTY}log", "/srv/log", ""},
		{"", "${env:NESTED}", "${env:BASE}", ""},
		{"", "${f:DIR/a.properties:key}, ${dir:DIR:key}.", "from a file, from a directory.", ""},
		{"", "$HOME {a:b}", "$HOME {a:b}", ""},
		{"env.param.allowlist.pattern=BA.*|X", "${env:BASE}", "/srv", ""},
		{"dir.param.allowed.paths=/usr,DIR", "${dir:DIR:key}", "from a directory", ""},
		{"f.param.allowed.paths=DIR/a.properties", "${f:DIR/a.properties:key}", "from a file", ""},

		{"", "${BASE}", "", "names no provider"},
		{"", "${file:DIR/a.properties:key}", "", `does not list "file"`},
		{"", "${vault:a:b}", "", "config.providers.vault.class must be"},
		{"", "${env:BAS}", "", "not set"},
		{"", "${f:DIR/a.properties:absent}", "", "no such key"},
		{"", "${f:key}", "", "want ${f:PATH:KEY}"},
		{"", "${dir:DIR:absent}", "", "no such file"},
		{"", "${dir:DIR:../secrets-other/key}", "", "in that directory itself"},
		{"env.param.allowlist.pattern=BAS", "${env:BASE}", "", "allowlist.pattern"},
		{"env.param.allowlist.patern=BAS", "${env:BASE}", "", "is no parameter"},
		{"dir.param.allowed.paths=DIR", "${dir:DIR-other:key}", "", "outside"},
		{"dir.param.allowed.paths=DIR", "${dir:DIR/link:key}", "", "outside"},
		{"f.param.allowed.paths=DIR", "${f:DIR/../secrets-other/key:key}", "", "outside"},
		{"f.param.allowed.paths=secrets", "${f:DIR/a.properties:key}", "", "not an absolute path"},
	} {
		providers := Providers{Settings: maps.Clone(declared), Environment: []string{"BASE=/srv", "EMPTY=", "NESTED=${env:BASE}"}}
		key, value, _ := strings.Cut(strings.ReplaceAll(c.parameter, "DIR", allowed), "=")
		providers.Settings["config.providers."+key] = value
		got, err := providers.Resolve(strings.ReplaceAll(c.text, "DIR", allowed))
		if c.refusal == "" && (err != nil || got != c.want) || c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%s with %q: got %q, %v, want %q", c.text, c.parameter, got, err, c.want+c.refusal)
		}
	}
}

func TestAPasswordMayLookLikeAPlaceholder(t *testing.T) {
	if got, err := (Providers{}).ResolveSecret("a${b}${c:d}"); err != nil || got != "a${b}${c:d}" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := (Providers{}).ResolveSecret("${env:PASSWORD}"); err == nil {
		t.Error("a provider that was not declared became the password")
	}
}
