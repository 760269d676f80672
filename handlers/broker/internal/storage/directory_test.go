package storage_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

func TestForeignDirectoriesAreRefusedUntouched(t *testing.T) {
	for _, test := range []struct{ name, file, contents, reason string }{
		{"Kafka's", "meta.properties", "version=1\n", `holds "meta.properties" but no headgate.json`},
		{"newer format", "headgate.json", `{"format": 99, "cluster_id": {"changed": true}}`, "format 99, from a newer Headgate"},
		{"torn marker", "headgate.json", `{"format": 1, "clus`, "headgate.json is damaged"},
		{"marker with the last epoch", "headgate.json", `{"format": 1, "cluster_id": "x", "next_producer_id": 0, "leader_epoch": 2147483647}`, "no leader epoch can follow"},
		{"marker without producer ids", "headgate.json", `{"format": 1, "cluster_id": "x"}`, "headgate.json is damaged"},
	} {
		t.Run(test.name, func(t *testing.T) {
			root := t.TempDir()
			put(t, filesystem.Real{}, filepath.Join(root, test.file), []byte(test.contents))
			before, err := os.Stat(root)
			check(t, err)

			_, err = storage.Open(storage.Options{Directory: root})
			if err == nil || !strings.Contains(err.Error(), test.reason) || !strings.Contains(err.Error(), root) {
				t.Fatalf("got %v, want the directory and %q", err, test.reason)
			}
			after, err := os.Stat(root)
			check(t, err)
			same(t, "the directory's time", after.ModTime(), before.ModTime())
			same(t, "its files", tree(t, filesystem.Real{}, root, ""), map[string]string{filepath.Join(root, test.file): test.contents})
		})
	}
}

// A newer version may leave anything behind, so not even the repairs after a crash may begin.
func TestCrashedDirectoryOfANewerFormatIsOnlyRead(t *testing.T) {
	r := newRig(t)
	r.create(nil)
	r.fill(3)
	disk, options := r.disk.AfterKill(), r.options
	const marker = directory + "/headgate.json"
	put(t, disk, marker, []byte(strings.Replace(string(contents(t, disk, marker)), `"format": 3`, `"format": 4`, 1)))
	flip(t, disk, firstLog, 3*batchBytes-1)
	before := tree(t, disk, directory, "")

	options.FileSystem = disk
	_, err := storage.Open(options)
	same(t, "error", fmt.Sprint(err), "data directory /data: it has format 4, from a newer Headgate; this one reads up to format 3")
	same(t, "files", tree(t, disk, directory, ""), before)
}

func TestDirectoryIsLockedUntilClose(t *testing.T) {
	options := storage.Options{Directory: filepath.Join(t.TempDir(), "not", "yet", "there")}
	first, err := storage.Open(options)
	check(t, err)
	_, err = storage.Open(options)
	wantError(t, err, filesystem.ErrLocked)
	check(t, first.Close())

	second, err := storage.Open(options)
	check(t, err)
	same(t, "cluster id", second.ClusterID(), first.ClusterID())
	same(t, "its length", len(second.ClusterID()), 22)
	check(t, second.Close())
}

// Of a process on another host, NFS shows only its lock on the file.
func TestLockFileAloneKeepsASecondServerOut(t *testing.T) {
	options := storage.Options{Directory: t.TempDir()}
	first, err := storage.Open(options)
	check(t, err)
	file, err := os.OpenFile(filepath.Join(options.Directory, "headgate.lock"), os.O_RDWR, 0)
	check(t, err)
	defer func() { check(t, file.Close()) }()
	wantError(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	check(t, first.Close())

	check(t, syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB))
	before := tree(t, filesystem.Real{}, options.Directory, "")
	_, err = storage.Open(options)
	wantError(t, err, filesystem.ErrLocked)
	same(t, "files", tree(t, filesystem.Real{}, options.Directory, ""), before)
}

func TestFreshVolumeIsEmpty(t *testing.T) {
	root := t.TempDir()
	check(t, os.Mkdir(filepath.Join(root, "lost+found"), 0o700))
	store, err := storage.Open(storage.Options{Directory: root})
	check(t, err)
	check(t, store.Close())
}

func TestUnwritableDirectoryStopsTheStart(t *testing.T) {
	r := newRig(t)
	options := r.options
	disk := r.stop()
	disk.Intercept(failing(simulated.OpenFile, ".tmp", syscall.EROFS))
	options.FileSystem = disk
	_, err := storage.Open(options)
	wantError(t, err, syscall.EROFS)
}

func TestProducerIDsAreNeverReissued(t *testing.T) {
	r := newRig(t)
	last := int64(-1)
	for _, interrupt := range []func(){r.cutPower, r.kill, r.restart, r.cutPower} {
		for range 1001 {
			id, err := r.NewProducerID()
			check(t, err)
			if id <= last {
				t.Fatalf("id %d came after %d", id, last)
			}
			last = id
		}
		interrupt()
	}
	r.disk.SetFreeSpace(0)
	_, err := r.NewProducerID()
	wantError(t, err, storage.ErrStorage)
}

func TestClosedStoreRefusesEverything(t *testing.T) {
	r := newRig(t)
	log := r.create(nil)
	r.fill(1)
	check(t, r.Close())
	_, err := log.Append(batchOf(record{value: "late"}))
	wantError(t, err, storage.ErrClosed)
	_, err = log.Read(0, 1000, true)
	wantError(t, err, storage.ErrClosed)
	_, err = r.CreateTopic("late", 1, nil)
	wantError(t, err, storage.ErrClosed)
	_, err = r.NewProducerID()
	wantError(t, err, storage.ErrClosed)
	same(t, "open files", r.disk.OpenFiles(), 0)
}
