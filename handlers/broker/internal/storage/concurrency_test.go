package storage_test

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
)

func TestTenThousandPartitionsShareAFewFiles(t *testing.T) {
	const partitions, limit = 10_000, 32
	r := newRig(t, func(o *storage.Options) { o.MaxOpenFiles = limit })
	topic, err := r.CreateTopic("wide", partitions, nil)
	check(t, err)
	for i, log := range topic.Partitions {
		_, err := log.Append(batchOf(record{value: strconv.Itoa(i)}))
		check(t, err)
		if open := r.disk.OpenFiles(); open > limit {
			t.Fatalf("%d files are open", open)
		}
	}
	check(t, r.Close())
	r.openOn(r.disk)
	var held []storage.Region
	for _, log := range r.Topic("wide").Partitions {
		region, err := log.Read(0, 1000, true)
		check(t, err)
		held = append(held, region)
	}
	for i, region := range held {
		wantRegion(t, region, []record{{value: strconv.Itoa(i)}})
	}
	eventually(t, "released files are closed", func() bool { return r.disk.OpenFiles() <= limit })
}

func TestARoundOverMoreFilesThanThePoolHolds(t *testing.T) {
	const partitions, limit = 200, 100
	r := newRig(t, func(o *storage.Options) { o.MaxOpenFiles = limit })
	topic, err := r.CreateTopic("wide", partitions, nil)
	check(t, err)
	round := func() (opened int) {
		r.disk.Intercept(func(call simulated.Call) error {
			if call.Operation == simulated.OpenFile {
				opened++
			}
			return nil
		})
		defer r.disk.Intercept(nil)
		for _, log := range topic.Partitions {
			_, err := log.Append(batchOf(record{value: "v"}))
			check(t, err)
		}
		return opened
	}
	for range 3 {
		round()
	}
	if opened := round(); opened > partitions*3/4 {
		t.Errorf("a round opened %d files", opened)
	}
	r.LendFiles(2 * partitions)
	round()
	same(t, "files opened while the pool has enough", round(), 0)
	r.LendFiles(0)
	same(t, "files open once they are taken back", r.disk.OpenFiles(), limit)
}

type signal chan struct{}

func (s signal) Wake() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Writers, readers, syncs, rolls, compaction, retention and a starved pool of
// descriptors all at once. Each record names its own offset.
func TestEverythingAtOnce(t *testing.T) {
	const records = 1500
	r := newRig(t, func(o *storage.Options) { o.MaxOpenFiles, o.MaintenanceInterval = 3, time.Millisecond })
	var group sync.WaitGroup
	for name, settings := range map[string]configs{
		"compacted": compacted(configs{"segment.bytes": "2000", "index.interval.bytes": "100"}),
		"trimmed":   {"segment.bytes": "2000", "index.interval.bytes": "100", "retention.bytes": "5000"},
	} {
		topic, err := r.CreateTopic(name, 2, settings)
		check(t, err)
		for _, log := range topic.Partitions {
			for _, task := range []func(*storage.Log, int64) error{produceNumbered, followNumbered, followNumbered} {
				group.Go(func() {
					if err := task(log, records); err != nil {
						t.Errorf("%s: %v", name, err)
					}
				})
			}
		}
	}
	group.Wait()
	r.wantSilence()
	r.cutPower()
	for _, topic := range r.Topics() {
		for _, log := range topic.Partitions {
			check(t, followNumbered(log, records))
		}
	}
	same(t, "faults", r.Stats().Failures, 0)
}

func produceNumbered(log *storage.Log, count int64) error {
	for offset := range count {
		if _, err := log.Append(batchOf(record{key: fmt.Sprint(offset % 40), value: fmt.Sprint(offset), timestamp: epoch + offset})); err != nil {
			return err
		}
		if (offset+1)%10 == 0 {
			if err := syncTo(log, offset+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func followNumbered(log *storage.Log, count int64) error {
	appended := make(signal, 1)
	log.Watch(appended)
	defer log.Unwatch(appended)
	for offset := int64(0); offset < count; {
		bytes, err := fetch(log, offset, 500, true)
		if errors.Is(err, storage.ErrOffsetOutOfRange) {
			offset, _ = log.Offsets()
			continue
		}
		records, parseErr := parse(bytes)
		found, timestamp, timeErr := log.OffsetForTime(epoch + offset/2)
		if err := errors.Join(err, parseErr, timeErr); err != nil {
			return err
		}
		if found >= 0 && (found < offset/2 || timestamp != epoch+found) {
			return fmt.Errorf("the time of offset %d led to offset %d at %d", offset/2, found, timestamp)
		}
		for _, r := range records {
			if r.offset < offset || r.value != fmt.Sprint(r.offset) {
				return fmt.Errorf("read %v at offset %d", r, offset)
			}
			offset = r.offset + 1
		}
		if len(records) == 0 {
			select {
			case <-appended:
			case <-time.After(patience):
				return fmt.Errorf("never woken at offset %d", offset)
			}
		}
	}
	return nil
}
