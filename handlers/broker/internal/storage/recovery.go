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

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
)

// recovery opens a log that is on the disk. It believes the checkpoint, and
// reads only what follows it. In the usual case it syncs nothing, which is left
// to the next checkpoint. Nobody else knows of the log yet.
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
	// Damage took records. They ended at most offsetGap after lostBelow, or after the end if that is later.
	lost      bool
	lostBelow int64
	// The producers whose transactions were open at a cut, and got no marker there.
	unmarked map[int64]bool
	// A transaction was open at a hole that an earlier version's compaction may have left.
	crossedOldHole bool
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
	if err := r.readBounds(); err != nil {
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
		r.end = r.bases[0]
		if !isGap(r.end) {
			r.start = r.end
		}
	}
	if err := r.readSynced(c != nil); err != nil {
		return err
	}
	// After a clean stop, nothing follows the checkpoint.
	if c == nil || r.resumed || len(r.bases) > 0 || r.end < r.durable {
		if err := r.recoverTail(); err != nil {
			return err
		}
	}
	r.settleBounds()
	r.placeNext()
	// A later start would read new records with the same lack of knowledge.
	guessed := r.gapsBelow == math.MaxInt64 && (len(r.segments) > 1 || !r.unguided)
	if guessed && r.unguided && r.failure == nil {
		r.repairs = append(r.repairs, r.createSyncedHint)
	}
	if guessed || len(r.repairs) > 0 {
		r.unsaved, r.changed = offsetGap, true // so that appends wait until a checkpoint succeeds
		_ = r.checkpointIfChanged()            // it logs its error, and reads can be served
	}
	return nil
}

// settleBounds applies the bounds to the recovered log, and raises them if it calls for that.
func (r *recovery) settleBounds() {
	before := r.bounds
	r.start = min(max(r.start, r.bounds.Start), r.end)
	if len(r.segments) > 0 && r.start > r.segments[0].Base {
		r.bounds.Start = max(r.bounds.Start, r.start) // format 1 had it only in the checkpoint
	}
	if r.lost && r.failure == nil {
		r.bounds.Floor = max(r.bounds.Floor, r.end, r.lostBelow) + offsetGap
	}
	if r.bounds != before {
		r.repairs = slices.Insert(r.repairs, 0, r.saveBounds) // before the evidence is cut away
	}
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

// readFixed returns nothing for a file that is missing or does not have its one possible size.
func (r *recovery) readFixed(name string, size int64) ([]byte, error) {
	if r.sizes[name] != size {
		return nil, nil
	}
	return readFile(r.store.files, r.path(name))
}

func (r *recovery) readBounds() error {
	if _, exists := r.sizes[boundsName]; !exists {
		return nil
	}
	contents, err := r.readFixed(boundsName, boundsBytes)
	if err != nil {
		return err
	}
	var intact bool
	r.bounds, intact = decodeBounds(contents)
	if !intact {
		r.logger.Warn().Msg("the bounds file is damaged; writing it again")
		r.noteLoss(0)
	}
	return nil
}

// readCheckpoint returns nil if there is none that can be used.
func (r *recovery) readCheckpoint() (*checkpoint, error) {
	size, exists := r.sizes[checkpointName]
	if !exists {
		return nil, nil
	}
	file, err := r.store.files.Open(r.path(checkpointName), filesystem.Existing)
	if err != nil {
		return nil, err
	}
	defer closeQuietly(file)
	c, err := readCheckpoint(file, size, func(p *producer) {
		r.producers.restore(p)
		r.store.producers.enforce()
	})
	if errors.Is(err, errUnreadable) {
		r.logger.Warn().Err(err).Msg("the recovery point is damaged; reading the whole log")
		r.producers.clear()
		r.gapsBelow = math.MaxInt64
		return nil, nil
	}
	return c, err
}

func (r *recovery) readSynced(hasCheckpoint bool) error {
	contents, err := r.readFixed(syncedName, syncedBytes)
	if err != nil {
		return err
	}
	r.durable = max(r.durable, decodeSynced(contents))
	if !hasCheckpoint {
		_, exists := r.sizes[syncedName]
		r.gapsBelow, r.unguided = max(r.gapsBelow, r.durable), !exists
		if r.unguided {
			r.gapsBelow = math.MaxInt64
		}
	}
	return nil
}

// noteLoss records that records are gone which may have been read, and which a power cut does not account for.
func (r *recovery) noteLoss(end int64) { r.lost, r.lostBelow = true, max(r.lostBelow, end) }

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
		case suffix == abortIndexSuffix && (c == nil || c.abortsOf(base) == nil): // any that is needed is made again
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

func (c *checkpoint) abortsOf(base int64) *savedAborts {
	if i, found := slices.BinarySearchFunc(c.aborts, base, func(a savedAborts, base int64) int { return cmp.Compare(a.Base, base) }); found {
		return &c.aborts[i]
	}
	return nil
}

// supersedes reports whether a segment was expired or merged, but not yet removed.
func (c *checkpoint) supersedes(base int64) bool {
	next, found := c.search(base)
	return !found && next < len(c.segments) && (next == 0 || c.segments[next-1].Summary.Base == c.Swap)
}

// restore takes the log's state from the checkpoint, and compares it with the sizes of the files.
func (r *recovery) restore(c *checkpoint) error {
	r.start, r.end, r.synced, r.durable, r.anchored = c.Start, c.End, c.End, c.End, true
	r.recoverable = c.End
	r.cleaned, r.epochs = cleanedState{offset: c.Cleaned, marks: c.marks}, c.epochs
	if c.transactional {
		r.transactions = newOpenTransactions(c.open)
	}
	saved := c.segments
	if len(r.bases) > 0 && len(saved) > 0 && r.bases[0] > saved[0].Summary.Base {
		// On a full disk retention removes files first, and so may an operator.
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
		if err := r.restoreSegment(&saved[i], c.abortsOf(saved[i].Summary.Base), i == len(saved)-1); err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) restoreSegment(saved *savedSegment, aborts *savedAborts, last bool) error {
	s := r.newSegment(saved.Summary.Base, "")
	size, exists := r.size(s.Base, logSuffix)
	if !exists && last && saved.Summary.Size == 0 {
		return nil // the next append makes it again
	}
	r.segments = append(r.segments, s)
	if exists && last && size < saved.Summary.Size {
		// It has lost its end. Reading it again finds what is left.
		r.end, r.resumed, r.gapsBelow = s.Base, true, r.end
		r.producers.forgetFrom(s.Base)
		r.epochs = r.epochs.before(s.Base)
		r.emptyIndexes(s)
		return r.reopenTransactions(s)
	}
	if aborts != nil {
		x := r.abortsOf(s)
		x.abortRange, x.written, x.verified = aborts.Range, aborts.Index, false
		if size, _ := r.size(s.Base, abortIndexSuffix); size > x.written.Bytes {
			if err := x.trim(); err != nil {
				return err
			}
		}
	}
	s.summary, s.offsets.written, s.times.written = saved.Summary, saved.Offsets, saved.Times
	s.inherited, s.verified, s.sealed = s.Size, false, !last || !exists || s.Next < r.end
	r.resumed = !s.sealed && size > s.Size
	if !exists || size != s.Size && s.sealed {
		if last {
			r.noteLoss(r.end)
		}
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

// reopenTransactions finds those that were open when the last segment began, which the checkpoint does not tell.
func (r *recovery) reopenTransactions(last *segment) (err error) {
	if r.transactions == nil {
		return nil
	}
	r.transactions, err = r.replayTransactions(r.segments[:len(r.segments)-1], func(*segment, abort) {})
	if errors.Is(err, ErrDamaged) || errors.Is(err, fs.ErrNotExist) {
		err = nil // the reads that meet it will say so
	}
	return errors.Join(err, removeFile(r.store.files, r.path(segmentName(last.Base, abortIndexSuffix))))
}

// emptyIndexes prepares for a segment to be read from its beginning.
func (r *recovery) emptyIndexes(s *segment) {
	for _, x := range s.indexes() {
		// A full disk may have no room even for an empty file, and must not stop the start.
		_ = r.store.fault("write an index of", r.name, x.trim())
	}
}
