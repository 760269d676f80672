package storage_test

import (
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

// FuzzDataDirectory replaces any one file, which reaches every parser in the
// package. Whatever it holds, the store must refuse to start or work: no panic
// and no hang.
func FuzzDataDirectory(f *testing.F) {
	r := newRig(f)
	r.create(compacted(configs{"index.interval.bytes": "50"}))
	r.append(sequenced(0, 0, 1))
	r.put("deleted", "")
	r.fill(4)
	r.maintain()
	r.fill(4)
	r.sync()
	sound := r.disk.AfterKill()
	files := tree(f, sound, directory, "")
	names := slices.Sorted(maps.Keys(files))
	for i, name := range names {
		f.Add(uint8(i), []byte(files[name]))
		f.Add(uint8(i), []byte(files[name][:len(files[name])/2]))
	}

	f.Fuzz(func(t *testing.T, which uint8, bytes []byte) {
		name, disk := names[int(which)%len(names)], sound.AfterKill()
		if body := len(bytes) - 4; body >= 0 && (strings.HasSuffix(name, "recovery-point") || strings.HasSuffix(name, "synced")) {
			// Without the right checksum, no change would get to the parser.
			bytes = binary.BigEndian.AppendUint32(slices.Clone(bytes[:body]), crc32.Checksum(bytes[:body], crc32.MakeTable(crc32.Castagnoli)))
		}
		put(t, disk, name, bytes)
		store, err := storage.Open(storage.Options{Directory: directory, FileSystem: disk, MaintenanceInterval: -1, Now: r.options.Now})
		if err != nil {
			same(t, "files left open by a refusal", disk.OpenFiles(), 0)
			return
		}
		log := store.Topic("events").Partition(0)
		records, _ := readAll(log)
		if !slices.IsSortedFunc(records, func(a, b record) int { return int(a.offset - b.offset) }) {
			t.Errorf("records are out of order: %v", records)
		}
		// These may fail, but must return.
		_, _, _ = log.MaxTimestamp()
		_, _ = log.Append(sequenced(0, 1, 1))
		_ = store.Maintain()
		_ = store.Close()
	})
}
