package simulated_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got %v, want %v", err, target)
	}
}

func create(t *testing.T, files filesystem.FileSystem, path, text string) filesystem.File {
	t.Helper()
	file, err := files.Open(path, filesystem.CreateEmpty)
	check(t, err)
	t.Cleanup(func() { check(t, file.Close()) })
	_, err = file.WriteAt([]byte(text), 0)
	check(t, err)
	return file
}

func text(t *testing.T, file filesystem.File) string {
	t.Helper()
	bytes, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<20))
	check(t, err)
	return string(bytes)
}

// stored returns a file's text, or "missing".
func stored(t *testing.T, files filesystem.FileSystem, path string) string {
	t.Helper()
	file, err := files.Open(path, filesystem.Existing)
	if errors.Is(err, fs.ErrNotExist) {
		return "missing"
	}
	check(t, err)
	defer func() { check(t, file.Close()) }()
	return text(t, file)
}

// What is shown on a Disk holds for Real only as far as they behave alike.
func TestBothBehaveAlike(t *testing.T) {
	for root, files := range map[string]filesystem.FileSystem{t.TempDir() + "/d": filesystem.Real{}, "/d": simulated.NewDisk()} {
		t.Run(fmt.Sprintf("%T", files), func(t *testing.T) {
			want(t, files.MakeDirectory(root+"/inner"), fs.ErrNotExist)
			check(t, errors.Join(files.MakeDirectory(root), files.MakeDirectory(root+"/inner")))
			want(t, files.MakeDirectory(root), fs.ErrExist)
			want(t, files.Remove(root), syscall.ENOTEMPTY)

			old, next := create(t, files, root+"/a", "old"), create(t, files, root+"/b", "newer")
			old.Reserve(3, 1<<20) // which must not show
			check(t, errors.Join(next.Truncate(3), next.Sync(), files.Rename(root+"/b", root+"/a"), files.SyncDirectory(root)))
			entries, err := files.List(root)
			check(t, err)
			got := fmt.Sprint(entries, text(t, old), " ", stored(t, files, root+"/a"), " ", stored(t, files, root+"/b"))
			if expected := "[{a false 3} {inner true 0}]old new missing"; got != expected {
				t.Fatalf("got %q, want %q", got, expected)
			}
			_, err = next.ReadAt(make([]byte, 4), 0)
			want(t, err, io.EOF)

			lock, err := files.Lock(root)
			check(t, err)
			_, err = files.Lock(root)
			want(t, err, filesystem.ErrLocked)
			check(t, lock.Close())
			lock, err = files.Lock(root)
			check(t, err)
			check(t, lock.Close())
		})
	}
}

func TestPowerCutKeepsWhatWasSyncedAndManglesTheRest(t *testing.T) {
	memory, unsynced := simulated.NewDisk(), strings.Repeat("x", 200)
	file := create(t, memory, "/file", "synced")
	check(t, errors.Join(file.Sync(), memory.SyncDirectory("/")))
	_, err := file.WriteAt([]byte(unsynced), 6)
	check(t, errors.Join(err, create(t, memory, "/unnamed", "synced").Sync()))

	seen := map[string]bool{}
	for seed := range uint64(100) {
		cut := memory.AfterPowerCut(seed)
		whole := stored(t, cut, "/file")
		tail, ok := strings.CutPrefix(whole, "synced")
		if !ok || whole != stored(t, memory.AfterPowerCut(seed), "/file") {
			t.Fatalf("seed %d left %q, or does not repeat", seed, whole)
		}
		for outcome, happened := range map[string]bool{
			"lost": tail == "", "kept": tail == unsynced, "short": tail != "" && tail != unsynced && !strings.Contains(tail, "\x00"),
			"hole": strings.Contains(tail, "\x00x"), "name " + stored(t, cut, "/unnamed"): true,
		} {
			seen[outcome] = seen[outcome] || happened
		}
	}
	for _, outcome := range []string{"lost", "kept", "short", "hole", "name missing", "name synced"} {
		if !seen[outcome] {
			t.Errorf("no seed gave %q", outcome)
		}
	}
	killed := memory.AfterKill()
	if stored(t, killed, "/file") != "synced"+unsynced || stored(t, killed.AfterPowerCut(0), "/file") != "synced" {
		t.Error("a kill must keep everything visible, and make nothing durable")
	}
}

func TestFailedSyncForgetsItsPages(t *testing.T) {
	memory := simulated.NewDisk()
	file := create(t, memory, "/file", "text")
	memory.Intercept(func(simulated.Call) error { return syscall.EIO })
	want(t, file.Sync(), syscall.EIO)
	memory.Intercept(nil)
	check(t, errors.Join(file.Sync(), memory.SyncDirectory("/")))
	if visible, durable := text(t, file), stored(t, memory.AfterPowerCut(1), "/file"); visible != "text" || durable == "text" {
		t.Fatalf("%q is visible and %q is durable", visible, durable)
	}
}

func TestFullDiskCutsWritesShort(t *testing.T) {
	memory := simulated.NewDisk()
	file := create(t, memory, "/file", "12")
	create(t, memory, "/other", "room")
	memory.SetFreeSpace(1)
	_, err := file.WriteAt([]byte("345"), 2)
	want(t, err, syscall.ENOSPC)
	if got := text(t, file); got != "123" {
		t.Fatalf("got %q", got)
	}
	check(t, memory.Remove("/other"))
	_, err = file.WriteAt([]byte("4567"), 3)
	check(t, err)
}
