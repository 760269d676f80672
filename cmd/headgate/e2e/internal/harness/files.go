package harness

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// WriteFile writes content to a new temporary file and returns its path.
func WriteFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	ReplaceFile(t, path, content)
	return path
}

// ReplaceFile gives path new content in one step.
func ReplaceFile(t testing.TB, path, content string) {
	t.Helper()
	if err := errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
}
