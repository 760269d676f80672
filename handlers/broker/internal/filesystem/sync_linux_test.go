package filesystem

import (
	"errors"
	"os"
	"syscall"
	"testing"
)

func TestFailedSyncIsReported(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	pipe := &realFile{File: writer, descriptor: int(writer.Fd())}
	if err := errors.Join(pipe.Sync(), reader.Close(), writer.Close()); !errors.Is(err, syscall.EINVAL) {
		t.Errorf("syncing a pipe gave %v", err)
	}
}
