package storage_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// The goroutines that are ignored are those that ants starts when it is imported.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

const (
	patience  = time.Minute
	directory = "/data"
	epoch     = 1_700_000_000_000 // where the tests' clock starts, in milliseconds
	firstLog  = directory + "/events-0/00000000000000000000.log"
)

type configs = map[string]string

// rig is a store on a file system and a clock that the test controls.
type rig struct {
	*storage.Store
	t       testing.TB
	disk    *simulated.Disk
	options storage.Options
	clock   atomic.Int64
	output  logBuffer
}

func newRig(t testing.TB, changes ...func(*storage.Options)) *rig {
	r := &rig{t: t}
	r.clock.Store(epoch)
	r.options = storage.Options{
		Directory:           directory,
		MaintenanceInterval: -1,
		Now:                 func() time.Time { return time.UnixMilli(r.clock.Load()) },
		Logger:              zerolog.New(&r.output).Level(zerolog.WarnLevel),
	}
	for _, change := range changes {
		change(&r.options)
	}
	r.openOn(simulated.NewDisk())
	t.Cleanup(func() { _ = r.Close() }) // some tests leave the disk broken
	return r
}

// openOn abandons the store, if there is one, and starts again on disk.
func (r *rig) openOn(disk *simulated.Disk) {
	r.t.Helper()
	if r.Store != nil {
		_ = r.Close() // its disk no longer matters
	}
	r.output.reset()
	r.disk, r.options.FileSystem = disk, disk
	store, err := storage.Open(r.options)
	check(r.t, err)
	r.Store = store
}

// stop closes the store, and returns the disk for the test to tamper with.
func (r *rig) stop() *simulated.Disk {
	r.t.Helper()
	check(r.t, r.Close())
	return r.disk.AfterPowerCut(0)
}

func (r *rig) restart()  { r.t.Helper(); r.openOn(r.stop()) }
func (r *rig) kill()     { r.t.Helper(); r.openOn(r.disk.AfterKill()) }
func (r *rig) cutPower() { r.t.Helper(); r.openOn(r.disk.AfterPowerCut(0)) }
func (r *rig) maintain() { r.t.Helper(); check(r.t, r.Maintain()) }

// create makes the topic that most tests use.
func (r *rig) create(settings configs) *storage.Log {
	r.t.Helper()
	_, err := r.CreateTopic("events", 1, settings)
	check(r.t, err)
	return r.log()
}

func (r *rig) log() *storage.Log { return r.Topic("events").Partition(0) }

func (r *rig) append(batch wire.Batch) storage.Appended {
	r.t.Helper()
	appended, err := r.log().Append(batch)
	check(r.t, err)
	return appended
}

// fill appends count batches of one numbered record, all of batchBytes, and returns all records of the log.
func (r *rig) fill(count int) []record {
	r.t.Helper()
	for range count {
		_, end := r.log().Offsets()
		r.append(batchOf(record{key: "key", value: fmt.Sprintf("%029d", end), timestamp: r.clock.Load()}))
	}
	return r.records()
}

const batchBytes = 100

func (r *rig) records() []record {
	r.t.Helper()
	records, err := readAll(r.log())
	check(r.t, err)
	return records
}

func (r *rig) sync() {
	r.t.Helper()
	_, end := r.log().Offsets()
	check(r.t, syncTo(r.log(), end))
}

func (r *rig) wantOffsets(start, end int64) {
	r.t.Helper()
	if gotStart, gotEnd := r.log().Offsets(); gotStart != start || gotEnd != end {
		r.t.Fatalf("the log spans %d to %d, want %d to %d\n%s", gotStart, gotEnd, start, end, r.output.String())
	}
}

func (r *rig) wantLogged(fragments ...string) {
	r.t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(r.output.String(), fragment) {
			r.t.Fatalf("%q was not logged:\n%s", fragment, r.output.String())
		}
	}
}

func (r *rig) wantSilence() {
	r.t.Helper()
	if output := r.output.String(); output != "" {
		r.t.Fatalf("logged:\n%s", output)
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) reset() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.text.Reset()
}

// record is a comparable record. An empty key or value stands for null.
type record struct {
	offset, timestamp int64
	key, value        string
}

func batchOf(records ...record) wire.Batch { return compressed(wire.Uncompressed, records...) }

func compressed(codec wire.Codec, records ...record) wire.Batch {
	nullable := func(text string) []byte { return append([]byte(nil), text...) }
	var builder wire.BatchBuilder
	for _, r := range records {
		builder.Add(r.timestamp, nullable(r.key), nullable(r.value), wire.Headers{})
	}
	batch, err := builder.Finish(codec)
	if err != nil {
		panic(err)
	}
	return batch
}

func parse(bytes []byte) (records []record, err error) {
	for len(bytes) > 0 {
		var batch wire.Batch
		if batch, bytes, err = wire.NextBatch(bytes); err != nil {
			return nil, err
		}
		if err := batch.Verify(); err != nil {
			return nil, err
		}
		for r, err := range batch.Records() {
			if err != nil {
				return nil, err
			}
			records = append(records, record{r.Offset, r.Timestamp, string(r.Key), string(r.Value)})
		}
	}
	return records, nil
}

// readAll returns the records from the start of the log, as far as they can be read.
func readAll(log *storage.Log) (records []record, err error) {
	start, _ := log.Offsets()
	err = log.Scan(0, func(batch []byte) error {
		if wire.Batch(batch).IsControl() {
			return nil
		}
		parsed, err := parse(batch)
		for _, r := range parsed {
			if r.offset >= start {
				records = append(records, r)
			}
		}
		return err
	})
	return records, err
}

// fetch returns the bytes of one read.
func fetch(log *storage.Log, offset int64, maxBytes int, atLeastOne bool) ([]byte, error) {
	region, err := log.Read(offset, maxBytes, atLeastOne)
	if region.File == nil {
		return nil, err
	}
	defer region.File.Release()
	return region.AppendTo(nil)
}

func afterSync(log *storage.Log, nextOffset int64) <-chan error {
	done := make(chan error, 1)
	log.AfterSync(nextOffset, func(err error) { done <- err })
	return done
}

func syncTo(log *storage.Log, nextOffset int64) error { return <-afterSync(log, nextOffset) }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// same compares by what is printed, so nil and empty are alike.
func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func contents(t testing.TB, disk filesystem.FileSystem, name string) []byte {
	t.Helper()
	file, err := disk.Open(name, filesystem.Existing)
	check(t, err)
	bytes, err := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt64))
	check(t, errors.Join(err, file.Close()))
	return bytes
}

func put(t testing.TB, disk filesystem.FileSystem, name string, bytes []byte) {
	t.Helper()
	file, err := disk.Open(name, filesystem.CreateEmpty)
	check(t, err)
	_, err = file.WriteAt(bytes, 0)
	check(t, errors.Join(err, file.Sync(), file.Close(), disk.SyncDirectory(path.Dir(name))))
}

func flip(t testing.TB, disk filesystem.FileSystem, name string, position int) {
	t.Helper()
	bytes := contents(t, disk, name)
	bytes[position] ^= 0x55
	put(t, disk, name, bytes)
}

// tree returns the contents of the files below root whose names end in suffix, by path.
func tree(t testing.TB, disk filesystem.FileSystem, root, suffix string) map[string]string {
	t.Helper()
	files := map[string]string{}
	entries, err := disk.List(root)
	check(t, err)
	for _, entry := range entries {
		if name := path.Join(root, entry.Name); entry.Directory {
			for name, text := range tree(t, disk, name, suffix) {
				files[name] = text
			}
		} else if strings.HasSuffix(name, suffix) {
			files[name] = string(contents(t, disk, name))
		}
	}
	return files
}

// failing makes an interceptor that fails one operation on paths with a suffix.
func failing(operation simulated.Operation, suffix string, err error) func(simulated.Call) error {
	return func(call simulated.Call) error {
		if call.Operation == operation && strings.HasSuffix(call.Path, suffix) {
			return err
		}
		return nil
	}
}

// countReads adds up the bytes that are read from log files from now on.
func countReads(disk *simulated.Disk) *atomic.Int64 {
	var total atomic.Int64
	disk.Intercept(func(call simulated.Call) error {
		if call.Operation == simulated.ReadFile && strings.HasSuffix(call.Path, ".log") {
			total.Add(int64(call.Bytes))
		}
		return nil
	})
	return &total
}
