package filesystem

import (
	"errors"
	"os"
	"runtime"
	"sync"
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

// A collection scans and shrinks the stacks of goroutines that are inside the call, and crashes if it was entered wrongly.
func TestSyncsRunBesideTheCollector(t *testing.T) {
	file, err := Real{}.Open(t.TempDir()+"/file", CreateEmpty)
	if err != nil {
		t.Fatal(err)
	}
	var syncs sync.WaitGroup
	for range 4 {
		syncs.Go(func() {
			for range 10 {
				_, err := file.WriteAt([]byte("x"), 0)
				if err = errors.Join(err, file.Sync()); err != nil {
					t.Error(err)
				}
				runtime.GC()
			}
		})
	}
	syncs.Wait()
	if err := file.Close(); err != nil {
		t.Error(err)
	}
}
