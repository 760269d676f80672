package sasl

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func add(t *testing.T, path, name string) {
	t.Helper()
	if err := UpdateUsers(path, func(users *Users) error { return users.Set(name, "plain-secret") }); err != nil {
		t.Error(err)
	}
}

func TestTheFileIsPrivateAndHoldsOnlySaltedHashes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.json")
	add(t, path, "alice")
	add(t, path, "bob")
	content := string(must(os.ReadFile(path)))
	if strings.Contains(content, "plain-secret") || strings.Contains(content, base64.StdEncoding.EncodeToString([]byte("plain-secret"))) {
		t.Errorf("the password is in %s", content)
	}
	if users := must(ReadUsers(path)).Credentials; bytes.Equal(users["alice"][SCRAMSHA256].StoredKey, users["bob"][SCRAMSHA256].StoredKey) {
		t.Error("the same password has the same hash")
	}
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the mode is %v", mode)
	}
}

func TestAnUpdateKeepsTheModeAndFollowsALink(t *testing.T) {
	directory := t.TempDir()
	path, link := filepath.Join(directory, "users.json"), filepath.Join(directory, "link")
	for _, err := range []error{os.WriteFile(path, nil, 0o600), os.Chmod(path, 0o640), os.Symlink(path, link)} {
		must(0, err)
	}
	add(t, link, "alice")
	if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o640 || len(must(ReadUsers(path)).Credentials) != 1 || len(must(os.ReadDir(directory))) != 2 {
		t.Errorf("mode %v, directory %v", mode, must(os.ReadDir(directory)))
	}
}

func TestConcurrentUpdatesLoseNoUser(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.json")
	var group sync.WaitGroup
	for index := range 8 {
		group.Go(func() { add(t, path, fmt.Sprint("user", index)) })
	}
	if group.Wait(); len(must(ReadUsers(path)).Credentials) != 8 {
		t.Errorf("got %s", must(os.ReadFile(path)))
	}
}

func TestDecoysLookRealAndOutliveChangesToTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users.json")
	add(t, path, "alice")
	saltAndIterations := func(mechanism, name string) string {
		users := must(ReadUsers(path))
		challenge, _, err := Begin(mechanism, func() *Users { return users }).Step([]byte("n,,n=" + name + ",r=x"))
		_, rest, _ := strings.Cut(string(must(challenge, err)), ",")
		return rest
	}
	decoy := saltAndIterations(SCRAMSHA256, "mallory")
	add(t, path, "bob")
	if again, genuine := saltAndIterations(SCRAMSHA256, "mallory"), saltAndIterations(SCRAMSHA256, "alice"); again != decoy || len(genuine) != len(decoy) {
		t.Errorf("the decoy %q became %q; a real one is %q", decoy, again, genuine)
	}
	if decoy == saltAndIterations(SCRAMSHA256, "trudy") || decoy == saltAndIterations(SCRAMSHA512, "mallory") {
		t.Error("decoys share a salt, which real credentials never do")
	}
}

func TestABrokenFileIsNamedNotQuotedAndLeftAlone(t *testing.T) {
	valid := string(must(json.Marshal(usersWith(t, "alice", "x")())))
	for content, want := range map[string]string{
		"alice=plain-secret\n":                                  "add-user",
		`{"alice": "plain-secret"}`:                             "add-user",
		`{"format": 1, "users": {"alice": "plain-secret"}}`:     "add-user",
		strings.Replace(valid, `:4096`, `:"4096"`, 1):           "wrong type before byte",
		valid[:len(valid)/2]:                                    "invalid JSON",
		strings.Replace(valid, `"format":1`, `"format":2`, 1):   "format is 2",
		strings.Replace(valid, `:4096`, `:1`, 1):                "iterations is 1",
		strings.Replace(valid, SCRAMSHA512, "SCRAM-SHA-1", 1):   `SCRAM-SHA-512 credential of "alice"`,
		strings.Replace(valid, `"salt":"`, `"salt":"AAAA`, 1):   "damaged",
		strings.Replace(valid, `"decoy_key"`, `"other_key"`, 1): "decoy_key",
		strings.Replace(valid, `"users"`, `"otherPeople"`, 1):   `"users" is missing`,
	} {
		path := filepath.Join(t.TempDir(), "users.json")
		must(0, os.WriteFile(path, []byte(content), 0o600))
		err := UpdateUsers(path, func(*Users) error { return nil })
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, path) || strings.Contains(text, "plain-secret") {
			t.Errorf("got %v, want %s", err, want)
		}
		if string(must(os.ReadFile(path))) != content {
			t.Errorf("%q was overwritten", content)
		}
	}
	if _, err := parseUsers([]byte("\uFEFF" + valid + "\r\n")); err != nil {
		t.Errorf("as an editor on Windows saves it: %v", err)
	}
}

func TestUnusableNamesAndPasswordsAreRefused(t *testing.T) {
	for _, pair := range [][2]string{{"", "x"}, {"a\nb", "x"}, {"\xff", "x"}, {"ANONYMOUS", "x"}, {strings.Repeat("a", 256), "x"}, {"a", ""}, {"a", "x\x00"}} {
		if err := NewUsers().Set(pair[0], pair[1]); err == nil {
			t.Errorf("%q was accepted", pair)
		}
	}
	if err := NewUsers().Remove("nobody"); err == nil {
		t.Error("removed a user who was not there")
	}
}

func FuzzParseUsers(f *testing.F) {
	f.Add(must(json.Marshal(usersWith(f, "alice", "secret")())))
	f.Fuzz(func(t *testing.T, content []byte) {
		if users, err := parseUsers(content); err == nil {
			if _, _, err := Begin(SCRAMSHA512, func() *Users { return users }).Step([]byte("n,,n=alice,r=x")); err != nil {
				t.Fatalf("an accepted file cannot serve a login: %v", err)
			}
		}
	})
}
