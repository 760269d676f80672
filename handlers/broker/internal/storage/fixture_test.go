package storage_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/groups"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

// Each testdata/format-N holds a data directory that format N wrote, and a
// description of what was in it. They are never changed or written again.

func TestEveryFormatOpensWhole(t *testing.T) {
	fixtures, err := filepath.Glob("testdata/format-*")
	check(t, err)
	same(t, "there are fixtures", len(fixtures) > 0, true)
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			want, err := os.ReadFile(filepath.Join(fixture, "contents.txt"))
			check(t, err)
			root := filepath.Join(t.TempDir(), "data")
			check(t, os.CopyFS(root, os.DirFS(filepath.Join(fixture, "data"))))
			var output logBuffer
			store := openFixture(t, root, &output)
			defer func() { check(t, store.Close()) }()

			same(t, "contents", describe(t, store), string(want))
			same(t, "the log", output.String(), "")
			events := store.Topic("events").Partition(0)
			for _, sequence := range []int32{0, 2} { // from the checkpoint, and from after it
				appended, err := events.Append(sequenced(1, sequence, 2))
				check(t, err)
				same(t, "a retry is a duplicate", appended.Duplicate, true)
			}
			id, err := store.NewProducerID()
			check(t, err)
			same(t, "the producer id is new", id > 7, true)
			check(t, store.Maintain())
		})
	}
}

// TestCurrentFormatHasAFixture writes the fixture for a new format, and fails until it is there.
func TestCurrentFormatHasAFixture(t *testing.T) {
	r := newRig(t)
	var marker struct{ Format int }
	check(t, json.Unmarshal(contents(t, r.disk, directory+"/headgate.json"), &marker))
	fixture := fmt.Sprint("testdata/format-", marker.Format)
	if _, err := os.Stat(fixture); !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
		return
	}
	fillFixture(t, r)
	for name, text := range tree(t, r.disk, directory, "") {
		name = filepath.Join(fixture, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o750))
		check(t, os.WriteFile(name, []byte(text), 0o600))
	}
	check(t, os.WriteFile(filepath.Join(fixture, "contents.txt"), []byte(describe(t, r.Store)), 0o600))
	t.Fatalf("wrote %s: commit it", fixture)
}

func openFixture(t *testing.T, root string, output *logBuffer) *storage.Store {
	store, err := storage.Open(storage.Options{
		Directory: root, FileSystem: filesystem.Real{}, MaintenanceInterval: -1, Logger: zerolog.New(output),
		Now: func() time.Time { return time.UnixMilli(epoch + 1000) },
	})
	check(t, err)
	return store
}

// fillFixture uses every kind of file, and leaves a tail as a kill would.
func fillFixture(t *testing.T, r *rig) {
	for range 8 {
		_, err := r.NewProducerID()
		check(t, err)
	}
	events, err := r.CreateTopic("events", 2, configs{"segment.bytes": "400", "index.interval.bytes": "100", "max.message.bytes": "400"})
	check(t, err)
	table, err := r.CreateTopic("table", 1, compacted(nil))
	check(t, err)
	for i := range 10 {
		r.append(compressed(codecs[i%len(codecs)], record{key: "k", value: fmt.Sprint("event ", i), timestamp: epoch + int64(i)}))
		value := strings.Repeat("v", i%4)
		_, err := table.Partition(0).Append(batchOf(record{key: fmt.Sprint(i % 5), value: value, timestamp: epoch}))
		check(t, err)
	}
	r.append(sequenced(1, 0, 2))
	_, err = events.Partition(0).DeleteRecords(1)
	check(t, err)

	coordinator, err := groups.Open(r.Store, groups.Config{})
	check(t, err)
	defer coordinator.Close()
	check(t, commitOffset(coordinator, "readers", "events", 3))
	check(t, commitOffset(coordinator, "readers", "table", 9))
	r.maintain()
	check(t, commitOffset(coordinator, "readers", "events", 11))
	r.append(sequenced(1, 2, 2))
	r.sync()
}

func describe(t *testing.T, store *storage.Store) string {
	coordinator, err := groups.Open(store, groups.Config{})
	check(t, err)
	defer coordinator.Close()
	var text strings.Builder
	fmt.Fprintf(&text, "cluster %s\n", store.ClusterID())
	for _, topic := range store.Topics() {
		if topic.Name == groups.OffsetsTopic {
			continue // described by what the coordinator makes of it
		}
		fmt.Fprintf(&text, "topic %s, id %x, configs %v\n", topic.Name, topic.ID, topic.Configs)
		fmt.Fprintf(&text, "  group readers is at %d\n", committedOffset(coordinator, "readers", topic.Name))
		for index, log := range topic.Partitions {
			start, end := log.Offsets()
			latestOffset, _, err := log.MaxTimestamp()
			check(t, err)
			fmt.Fprintf(&text, "  partition %d spans %d to %d, latest timestamp at %d\n", index, start, end, latestOffset)
			records, err := readAll(log)
			check(t, err)
			for _, r := range records {
				fmt.Fprintf(&text, "    %d at %d: %q = %q\n", r.offset, r.timestamp, r.key, r.value)
			}
		}
	}
	return text.String()
}
