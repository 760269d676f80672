package storage

import (
	"errors"
	"hash/maphash"
	"math"
	"slices"
	"syscall"

	"github.com/headgate-kafka/headgate/wire"
)

const (
	// compactionBytesPerKey is what a key costs in a pass's map, growth included.
	// With more new keys than Options.CompactionBytes holds, it takes further passes.
	compactionBytesPerKey = 64
	// maxCleanedMarks bounds the marks of a log. Dropping one only delays the
	// removal of its tombstones.
	maxCleanedMarks = 64
)

// cleanedState is how far compaction has come. It is changed only by the
// holder of Log.cleaning, and under Log.mu.
type cleanedState struct {
	offset int64         // below it, each key appears once
	marks  []cleanedMark // oldest first
}

// cleanedMark says that the tombstones below an offset had been compacted by
// a certain time, from which delete.retention.ms runs. Kafka writes that time
// into the batch instead, and has to re-encode its records to do so. The layout
// is part of the checkpoint's format.
type cleanedMark struct{ Offset, Time int64 }

// keyHash stands for a key. It has 128 bits and a secret seed, so that neither
// chance nor a client can make two keys collide.
type keyHash [2]uint64

// compaction is one pass over a log. It reads the records that are new since
// the last, then rewrites every segment up to there without the records that
// they supersede.
type compaction struct {
	log      *Log
	config   *LogConfig
	now      int64
	segments []*segment // sealed, old enough, and below the last stable offset
	dirty    int64      // where the new records begin
	end      int64      // the last stable offset
	horizon  int64      // tombstones below it have been kept long enough

	seeds      [2]maphash.Seed
	newest     map[keyHash]int64 // each new key's last offset below mapped
	mapped     int64
	tombstones bool // some are among the new records, or markers have lost their data

	aborted      abortWindow
	transactions map[int64]remains // by producer id
	groupEnd     int64             // the offset after the last batch of the segments being rewritten
}

// compact runs passes until the log is clean enough. The caller holds l.cleaning.
func (l *Log) compact(config *LogConfig, now int64) error {
	for unfinished := false; config.Compact && !l.compactionFailed; unfinished = true {
		c := l.planCompaction(config, now, unfinished)
		if c == nil {
			break
		}
		if err := l.prepareCompaction(); err != nil {
			return err
		}
		if err := c.run(); err != nil {
			l.compactionFailed = !isPassing(err) || errors.Is(err, syscall.ENOSPC) // either would waste a whole pass again
			return l.store.fault("compact", l.name, err)
		}
		if !c.mapIsFull() {
			break
		}
	}
	return nil
}

// prepareCompaction makes durable what supersedes a record before that record
// goes. The checkpoint also clears any old Swap, which would adopt unfinished files.
func (l *Log) prepareCompaction() error {
	l.saving.Lock()
	defer l.saving.Unlock()
	return l.save(nil)
}

// planCompaction returns nil if a pass is not worth its cost.
func (l *Log) planCompaction(config *LogConfig, now int64, unfinished bool) *compaction {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.segments) == 0 {
		return nil
	}
	overdue := func(s *segment) bool { return s.Size > 0 && now-s.oldest() > config.MaxCompactionLagMillis }
	if overdue(l.active()) {
		_ = l.store.fault("roll", l.name, l.roll(l.end)) // the others can be compacted all the same
	}
	c := &compaction{log: l, config: config, now: now, dirty: max(l.cleaned.offset, l.start), end: l.stableOffset()}
	for _, mark := range l.cleaned.marks {
		if now-mark.Time >= config.DeleteRetentionMillis {
			c.horizon = mark.Offset
		}
	}
	var dirtyBytes int64
	due := unfinished
	for _, s := range l.segments[:len(l.segments)-1] {
		if s.Next > c.end {
			break
		}
		if s.Next > c.dirty {
			// A segment that an earlier pass stopped in was old enough then.
			if s.Base >= l.cleaned.offset && config.MinCompactionLagMillis > 0 && now-s.newest() < config.MinCompactionLagMillis {
				break
			}
			dirtyBytes += s.Size
			due = due || overdue(s)
		}
		c.segments = append(c.segments, s)
	}
	due = due || float64(dirtyBytes) >= config.MinCleanableDirtyRatio*float64(totalSize(c.segments))
	if dirtyBytes > 0 && due || c.horizon > 0 && len(c.segments) > 0 {
		return c
	}
	return nil
}

func (c *compaction) run() error {
	if err := c.mapKeys(); err != nil {
		return err
	}
	c.transactions = map[int64]remains{}
	// Oldest first, so that a crash never leaves a value without the tombstone that follows it.
	for rest := c.segments; len(rest) > 0 && rest[0].Base < c.mapped; {
		count := c.groupLength(rest)
		if err := c.rewrite(rest[:count]); err != nil {
			return err
		}
		rest = rest[count:]
	}

	l := c.log
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleaned.marks = slices.DeleteFunc(l.cleaned.marks, func(m cleanedMark) bool { return m.Offset <= c.horizon })
	if c.tombstones {
		if len(l.cleaned.marks) >= maxCleanedMarks {
			l.cleaned.marks = l.cleaned.marks[:maxCleanedMarks-1]
		}
		l.cleaned.marks = append(l.cleaned.marks, cleanedMark{c.mapped, c.now})
	}
	l.cleaned.offset, l.changed = c.mapped, true
	return nil
}

func (c *compaction) hash(key []byte) keyHash {
	return keyHash{maphash.Bytes(c.seeds[0], key), maphash.Bytes(c.seeds[1], key)}
}

var errMapFull = errors.New("no room for more keys")

func (c *compaction) mapIsFull() bool {
	return int64(len(c.newest))*compactionBytesPerKey >= c.log.store.options.CompactionBytes
}

func (c *compaction) mapKeys() error {
	c.seeds, c.newest, c.mapped = [...]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, map[keyHash]int64{}, c.dirty
	for _, s := range c.segments {
		if s.Next <= c.dirty {
			continue
		}
		if err := c.eachBatch(s, c.mapBatch); err != nil {
			return ignore(err, errMapFull)
		}
	}
	return nil
}

func (c *compaction) mapBatch(s *segment, batch wire.Batch) error {
	if batch.NextOffset() <= c.dirty {
		return nil
	}
	if aborted, err := c.isAborted(s, batch); err != nil || aborted || batch.IsControl() {
		c.mapped = batch.NextOffset()
		return err
	}
	for record, err := range batch.Records() {
		if err != nil {
			return err
		}
		if record.Offset < c.dirty || record.Key == nil {
			continue
		}
		c.newest[c.hash(record.Key)], c.mapped = record.Offset, record.Offset+1
		c.tombstones = c.tombstones || record.Value == nil
		if c.mapIsFull() {
			return errMapFull
		}
	}
	c.mapped = batch.NextOffset()
	return nil
}

// keeps decides a record's fate. One without a key dates from before the topic
// was compacted, and goes, as in Kafka.
func (c *compaction) keeps(record wire.Record) bool {
	if record.Offset >= c.mapped {
		return true
	}
	if record.Key == nil || record.Value == nil && record.Offset < c.horizon {
		return false
	}
	return c.newest[c.hash(record.Key)] <= record.Offset
}

// filter appends to dst what stays of a batch, which may be nothing.
func (c *compaction) filter(dst []byte, s *segment, batch wire.Batch) ([]byte, error) {
	if batch.IsControl() {
		if c.keepsMarker(batch) || c.keepsSegmentEnd(batch) {
			dst = append(dst, batch...)
		}
		return dst, nil
	}
	aborted, err := c.isAborted(s, batch)
	if err != nil {
		return dst, err
	}
	filtered, kept, err := batch.Filter(dst, func(record wire.Record) bool { return !aborted && c.keeps(record) })
	// The last batch that a consumer can read stays even if it is empty, so that it can reach the end.
	stays := kept > 0 || batch.NextOffset() >= c.end || c.keepsSegmentEnd(batch)
	c.noteBatch(batch, stays)
	if !stays {
		filtered = filtered[:len(dst)]
	}
	return filtered, err
}

// groupLength says how many of the segments surely fit in one.
func (c *compaction) groupLength(segments []*segment) int {
	count, size := 1, segments[0].Size
	for _, s := range segments[1:] {
		size += s.Size
		if s.Base >= c.mapped || size > c.config.SegmentBytes || s.Next-segments[0].Base > math.MaxInt32 {
			break
		}
		count++
	}
	return count
}

func (c *compaction) eachBatch(s *segment, visit func(*segment, wire.Batch) error) error {
	c.log.mu.Lock()
	v, err := c.log.viewOf(s)
	c.log.mu.Unlock()
	if err != nil {
		return err
	}
	defer v.release()
	reader := v.scanner()
	defer reader.close()
	var nextLook int64
	return reader.each(func(batch wire.Batch) error {
		if reader.position >= nextLook {
			if err := c.log.interrupted(); err != nil {
				return err
			}
			nextLook = reader.position + scanWindowBytes
		}
		return visit(s, batch)
	})
}
