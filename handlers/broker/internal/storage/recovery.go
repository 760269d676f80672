package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/rs/zerolog"
)

// recovery opens a log that is on the disk. It believes the checkpoint, and
// reads only what follows it. Nobody else knows of the log yet.
type recovery struct {
	*Log
	logger zerolog.Logger
	sizes  map[string]int64 // of the files in the directory, by name
	bases  []int64          // of the log files that the checkpoint does not list, ascending

	// What is known of the time before.
	durable   int64 // everything below it had been synced
	gapsBelow int64 // compaction may have removed offsets below it
	unguided  bool  // nothing is known: both of our own files are missing

	resumed bool // the checkpoint's last segment goes on beyond the recovery point
}

func (l *Log) recover() error {
	r := &recovery{Log: l, logger: l.store.options.Logger.With().Str("partition", l.name).Logger()}
	if err := r.run(); err != nil {
		return fmt.Errorf("%s: %w", l.name, err)
	}
	return nil
}

func (r *recovery) run() error {
	if err := r.list(); err != nil {
		return err
	}
	c, err := r.readCheckpoint()
	if err != nil {
		return err
	}
	if err := r.tidy(c); err != nil {
		return err
	}
	if c != nil {
		if err := r.restore(c); err != nil {
			return err
		}
	} else if len(r.bases) > 0 {
		r.start, r.end = r.bases[0], r.bases[0]
	}
	if err := r.readSynced(c != nil); err != nil {
		return err
	}
	if c != nil && !r.resumed && len(r.bases) == 0 && r.end >= r.durable {
		return nil // a clean stop, or nothing happened since the checkpoint
	}
	return r.recoverTail()
}

func (r *recovery) list() error {
	entries, err := r.store.files.List(r.path(""))
	r.sizes, r.bases = map[string]int64{}, nil
	for _, entry := range entries {
		r.sizes[entry.Name] = entry.Size
		if base, suffix, ok := parseSegmentName(entry.Name); ok && suffix == logSuffix {
			r.bases = append(r.bases, base)
		}
	}
	return err
}

func (r *recovery) size(base int64, suffix string) (size int64, exists bool) {
	size, exists = r.sizes[segmentName(base, suffix)]
	return size, exists
}

// readCheckpoint returns nil if there is none that can be used.
func (r *recovery) readCheckpoint() (*checkpoint, error) {
	contents, err := readFile(r.store.files, r.path(checkpointName))
	if err != nil {
		return nil, ignore(err, fs.ErrNotExist)
	}
	c, err := decodeCheckpoint(contents)
	if err != nil {
		r.logger.Warn().Err(err).Msg("the recovery point is damaged; reading the whole log")
		r.gapsBelow = math.MaxInt64
	}
	return c, nil
}

func (r *recovery) readSynced(hasCheckpoint bool) error {
	contents, err := readFile(r.store.files, r.path(syncedName))
	if ignore(err, fs.ErrNotExist) != nil {
		return err
	}
	r.durable = max(r.durable, decodeSynced(contents))
	if !hasCheckpoint {
		r.gapsBelow = max(r.gapsBelow, r.durable)
		if r.unguided = err != nil; r.unguided {
			r.gapsBelow = math.MaxInt64
		}
	}
	return nil
}

// tidy finishes or undoes what retention and compaction were doing.
func (r *recovery) tidy(c *checkpoint) error {
	var renames, removals []string
	for name := range r.sizes {
		base, suffix, ok := parseSegmentName(name)
		_, hasLog := r.size(base, logSuffix)
		switch {
		case !ok:
		case strings.HasSuffix(suffix, cleanedSuffix) && c != nil && c.Swap == base:
			renames = append(renames, name)
		case strings.HasSuffix(suffix, cleanedSuffix):
			removals = append(removals, name)
		case !slices.Contains(segmentSuffixes[:], suffix):
		case c != nil && c.supersedes(base), !hasLog && (c == nil || !c.lists(base)):
			removals = append(removals, name)
		}
	}
	if len(renames)+len(removals) == 0 {
		return nil
	}
	// The checkpoint that we act on may be visible but not yet durable.
	files, directory := r.store.files, r.path("")
	err := files.SyncDirectory(directory)
	for _, name := range slices.Sorted(slices.Values(renames)) {
		if err == nil {
			err = files.Rename(r.path(name), r.path(strings.TrimSuffix(name, cleanedSuffix)))
		}
	}
	for _, name := range slices.Sorted(slices.Values(removals)) {
		if err == nil {
			err = files.Remove(r.path(name))
		}
	}
	if err != nil {
		return err
	}
	return errors.Join(files.SyncDirectory(directory), r.list())
}

func (c *checkpoint) search(base int64) (index int, found bool) {
	return slices.BinarySearchFunc(c.segments, base, func(s savedSegment, base int64) int { return cmp.Compare(s.Summary.Base, base) })
}

func (c *checkpoint) lists(base int64) bool {
	_, found := c.search(base)
	return found
}

// supersedes reports whether a segment was expired or merged, but not yet removed.
func (c *checkpoint) supersedes(base int64) bool {
	next, found := c.search(base)
	return !found && next < len(c.segments) && (next == 0 || c.segments[next-1].Summary.Base == c.Swap)
}

// restore takes the log's state from the checkpoint, and compares it with the sizes of the files.
func (r *recovery) restore(c *checkpoint) error {
	r.start, r.end, r.synced, r.durable, r.anchored = c.Start, c.End, c.End, c.End, true
	r.cleaned, r.epochs = cleanedState{offset: c.Cleaned, marks: c.marks}, c.epochs
	for i := range c.producers {
		r.producers.add(&c.producers[i])
	}
	saved := c.segments
	if len(r.bases) > 0 && len(saved) > 0 && r.bases[0] > saved[0].Summary.Base {
		// Retention removes files first, and on a full disk so may an operator.
		first, _ := c.search(r.bases[0])
		r.logger.Warn().Int("segments", first).Int64("start", r.bases[0]).Msg("the oldest segments are gone")
		saved, r.start, r.changed = saved[first:], max(r.start, r.bases[0]), true
		r.end = max(r.end, r.start)
	}
	r.bases = slices.DeleteFunc(r.bases, c.lists)
	for len(r.bases) > 0 && r.bases[0] < c.End {
		r.logger.Error().Str("segment", segmentName(r.bases[0], logSuffix)).Msg("ignoring a segment that is not part of the log")
		r.bases = r.bases[1:]
	}
	for i := range saved {
		if err := r.restoreSegment(&saved[i], i == len(saved)-1); err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) restoreSegment(saved *savedSegment, last bool) error {
	s := r.newSegment(saved.Summary.Base, "")
	size, exists := r.size(s.Base, logSuffix)
	if !exists && last && saved.Summary.Size == 0 {
		return nil // the next append makes it again
	}
	r.segments = append(r.segments, s)
	if exists && last && size < saved.Summary.Size {
		// It has lost its end. Reading it again finds what is left.
		r.end, r.resumed = s.Base, true
		r.producers.forgetFrom(s.Base)
		r.epochs = r.epochs.before(s.Base)
		r.emptyIndexes(s)
		return nil
	}
	s.summary, s.offsets.written, s.times.written = saved.Summary, saved.Offsets, saved.Times
	s.inherited, s.verified, s.sealed = s.Size, false, !last || !exists || s.Next < r.end
	r.resumed = !s.sealed && size > s.Size
	if !exists || size != s.Size && s.sealed {
		r.store.failures.Add(1)
		r.logger.Error().Str("segment", segmentName(s.Base, logSuffix)).Bool("exists", exists).Int64("bytes", size).Int64("expected", s.Size).
			Msg("a segment is missing or damaged; reading what it has lost will fail")
		return nil
	}
	for i, x := range s.indexes() {
		size, exists := r.size(s.Base, segmentSuffixes[i])
		if !exists || size < x.written.Bytes {
			return r.rebuildIndexes(s)
		}
		// Entries beyond the recovery point are made again from the log.
		if size > x.written.Bytes {
			if err := x.trim(); err != nil {
				return err
			}
		}
	}
	return nil
}

// emptyIndexes prepares for a segment to be read from its beginning.
func (r *recovery) emptyIndexes(s *segment) {
	for _, x := range s.indexes() {
		// A full disk may have no room even for an empty file, and must not stop the start.
		_ = r.store.fault("write an index of", r.name, x.trim())
	}
}
