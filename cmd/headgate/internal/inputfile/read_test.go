package inputfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func newPipe(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAPipeIsReadWhenItsWriterComes(t *testing.T) {
	path := newPipe(t)
	go func() { _ = os.WriteFile(path, []byte("content"), 0) }() // It cannot open the pipe before the reader has.
	if content, err := Read(path, 1024); err != nil || string(content) != "content" {
		t.Errorf("got %q, %v", content, err)
	}
}

func TestWhatNeverEndsIsRefused(t *testing.T) {
	for path, want := range map[string]string{"/dev/zero": "too large", newPipe(t): "did not arrive in time", t.TempDir(): "is a directory"} {
		if _, err := read(path, 1024, 10*time.Millisecond); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
