package storage

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/wire"
)

// cutSuffix ends the name of a copy of bytes that recovery took out of the log.
const cutSuffix = ".cut"

// replayedBytesPerMilli is the rate at which the batches after the recovery point are taken to have been written.
const replayedBytesPerMilli = 1 << 10

// pageBytes divides every page size. A fatal signal ends a write only between pages.
const pageBytes = 4096

// recoverTail reads what follows the recovery point. Where that stops making
// sense, a power cut tore a write, or the disk is damaged:
//
//   - Beyond the synced offset it is a torn write, and is cut with all that follows.
//   - Below it, with nothing intact after it, there is nothing to save but the
//     bytes themselves. They are copied aside and cut.
//   - Below it, with intact batches after it, cutting would lose acknowledged
//     records. Nothing is changed, and the log is read-only.
func (r *recovery) recoverTail() error {
	if err := r.replaySegments(); err != nil || r.failure != nil {
		return err
	}
	if r.end < r.durable {
		r.store.failures.Add(1)
		r.logger.Error().Int64("end", r.end).Int64("synced", r.durable).Msg("records that had been synced are missing from the end of the log")
		r.noteLoss(r.durable)
		l, end := r.Log, r.end
		r.repairs = append(r.repairs, func() error { return l.writeSyncedHint(end, true) })
	}
	r.synced, r.directoryUnsynced, r.changed = min(r.durable, r.end), true, true
	return nil
}

func (r *recovery) replaySegments() error {
	for r.resumed || len(r.bases) > 0 {
		var damage error
		if !r.resumed {
			damage = r.openNext()
		}
		r.resumed = false
		if damage == nil {
			damage = r.replay(r.active())
		}
		if damage == nil {
			continue
		}
		if !errors.Is(damage, ErrDamaged) {
			return damage
		}
		if err := r.handleDamage(damage); err != nil || r.failure != nil {
			return err
		}
	}
	return nil
}

// follows reports whether offset may come next in the log.
func (r *recovery) follows(offset int64) bool {
	return offset == r.end || offset > r.end && (offset <= r.gapsBelow || isGap(offset-r.end))
}

func (r *recovery) openNext() error {
	base := r.bases[0]
	if len(r.segments) > 0 {
		if !r.follows(base) {
			return fmt.Errorf("%w: %s should start at offset %d", ErrDamaged, r.path(segmentName(base, logSuffix)), r.end)
		}
		if !isGap(base - r.end) {
			r.crossHole(base)
		}
		_ = r.store.fault("write an index of", r.name, r.active().seal()) // reads use the entries in memory
	}
	s := r.newSegment(base, "")
	r.emptyIndexes(s)
	r.segments, r.bases, r.end = append(r.segments, s), r.bases[1:], base
	return nil
}

// replay takes in the batches of a segment's file that it does not yet know of.
func (r *recovery) replay(s *segment) error {
	if err := s.data.acquire(); err != nil {
		return err
	}
	defer s.data.Release()
	reader := r.scanRest(s)
	defer reader.close()
	now, interval, unsyncedFrom := r.store.nowMillis(), r.config.Load().IndexIntervalBytes, s.Size
	s.unsynced = true
	toCome, _ := r.size(s.Base, logSuffix)
	for _, base := range r.bases {
		size, _ := r.size(base, logSuffix)
		toCome += size
	}
	err := reader.each(func(batch wire.Batch) error {
		if !r.follows(batch.BaseOffset()) {
			return reader.damage(errOutOfOrder)
		}
		if r.crossedOldHole {
			r.compareEpochs(batch)
		}
		if len(r.unmarked) > 0 {
			batch = r.distrustMarker(s, batch)
		}
		s.track(batch, interval)
		r.followTransactions(s, batch, r.end)
		r.unsaved += offsetsIn(batch)
		// The distance from the log's end orders the producers by age, which their own timestamps need not do.
		age := min((toCome-s.Size)/replayedBytesPerMilli, r.store.options.ProducerExpiration.Milliseconds()/100)
		r.producers.record(batch, now-age)
		r.store.producers.enforce()
		if r.store.isPastEpoch(batch.LeaderEpoch()) {
			r.epochs.record(batch.LeaderEpoch(), r.end)
		}
		s.Modified, r.end = now, s.Next
		if r.end <= r.durable {
			unsyncedFrom = s.Size
		}
		return nil
	})
	// If a sync failed before the restart, these bytes may be in the page cache
	// and marked clean. Only writing them again gets them to the disk.
	unsynced := span{unsyncedFrom, s.Size}
	writeAgain := func(file filesystem.File) error {
		return copyRange(io.NewOffsetWriter(file, unsynced.from), file, unsynced)
	}
	if writeAgain(s.data.handle) != nil {
		r.repairData(s, writeAgain)
	}
	return err
}

// repairData plans a durable change to a segment's log file.
func (r *recovery) repairData(s *segment, change func(filesystem.File) error) {
	r.repairs = append(r.repairs, func() error {
		return s.data.use(func(file filesystem.File) error {
			if err := change(file); err != nil {
				return err
			}
			return syncData(file)
		})
	})
}

// scanRest returns a scanner for the part of a file that follows the known batches.
func (r *recovery) scanRest(s *segment) *scanner {
	size, _ := r.size(s.Base, logSuffix)
	reader := newScanner(s.data, &summary{Base: r.end, Next: s.Base + min(math.MaxInt32+1, math.MaxInt64-s.Base), Size: size})
	reader.position = s.Size
	return reader
}

func copyRange(to io.Writer, from io.ReaderAt, part span) error {
	if part.from == part.to {
		return nil
	}
	size := part.to - part.from
	_, err := io.CopyBuffer(to, io.NewSectionReader(from, part.from, size), make([]byte, min(size, scanWindowBytes)))
	return err
}

func (r *recovery) handleDamage(damage error) error {
	s := r.active()
	followed, err := r.intactBatchFollows(s)
	if err != nil {
		return err
	}
	if followed && r.end < r.durable {
		// Claiming the synced offsets keeps consumers and groups from going back.
		r.end, r.synced, s.Next = r.durable, r.durable, r.durable
		// The next start must come to the same verdict, even after a power cut.
		_ = r.store.fault("write the synced offset of", r.name, r.writeSyncedHint(r.durable, true))
		_ = r.fail("recover without losing synced records", damage)
		return nil
	}
	size, _ := r.size(s.Base, logSuffix)
	keepCopy := followed || r.end < r.durable
	r.logger.Warn().Err(damage).Int64("offset", r.end).Int64("bytes", max(size-s.Size, 0)).Bool("copy_kept", keepCopy).
		Msg("cutting a torn tail off the log")
	// A power cut tears what the last run wrote. A repair follows a run that found the damage, and so wrote nothing.
	repair := r.unguided && followed && len(r.epochs) > 0 && r.epochs[len(r.epochs)-1].Epoch < r.LeaderEpoch()-1
	switch {
	case repair: // even if this start leaves a gap, InDoubt must learn of the loss
		r.noteLoss(s.Base + math.MaxInt32 + 1 - offsetGap)
	case r.store.gaps.since(r.LeaderEpoch()-1) > 0: // this start leaves a gap in any case
	case errors.Is(damage, errIncomplete) && !followed && size%pageBytes == 0: // a write that a kill cut short was never read
	case followed && !r.anchored: // with no recovery point to count from, the segment may have used all its offsets
		r.noteLoss(s.Base + math.MaxInt32 + 1 - offsetGap)
	default:
		r.noteLoss(r.end)
	}
	r.planCut(s, size, keepCopy)
	return nil
}

// intactBatchFollows looks for a batch anywhere after the damage.
func (r *recovery) intactBatchFollows(s *segment) (found bool, err error) {
	for _, base := range r.bases {
		if size, _ := r.size(base, logSuffix); size > 0 {
			return true, nil
		}
	}
	if size, _ := r.size(s.Base, logSuffix); size <= s.Size {
		return false, nil
	}
	if err := s.data.acquire(); err != nil {
		return false, err
	}
	defer s.data.Release()
	reader := r.scanRest(s)
	defer reader.close()
	for reader.position++; reader.position+wire.BatchHeaderSize <= reader.limit; reader.position++ {
		header, err := reader.peek(wire.BatchHeaderSize, scanWindowBytes)
		if err == nil && wire.Batch(header).Magic() == batchMagic && r.store.isPastEpoch(wire.Batch(header).LeaderEpoch()) {
			if _, err = reader.batch(); err == nil {
				return true, nil
			}
		}
		if err != nil && !errors.Is(err, ErrDamaged) {
			return false, err
		}
	}
	return false, nil
}

// planCut ends the log with the last intact batch of s. When nothing is known of
// what was synced, later segments stay in the log.
func (r *recovery) planCut(s *segment, size int64, keepCopy bool) {
	l, files, now := r.Log, r.store.files, r.store.nowMillis()
	copyName := func(base, position int64) string {
		return l.path(segmentName(base, fmt.Sprintf(".%d.%d%s", position, now, cutSuffix)))
	}
	// Newest first, and before the truncation, so that an interrupted cut is seen again.
	for !r.unguided && len(r.bases) > 0 {
		base := r.bases[len(r.bases)-1]
		if size, _ := r.size(base, logSuffix); size > 0 {
			r.repairs = append(r.repairs, func() error { return files.Rename(l.path(segmentName(base, logSuffix)), copyName(base, 0)) })
		}
		r.repairs = append(r.repairs, func() error { return l.removeSegmentFiles(base, "") })
		r.bases = r.bases[:len(r.bases)-1]
	}
	if size <= s.Size {
		if len(r.bases) > 0 && !r.follows(r.bases[0]) {
			_ = r.fail("cut a torn tail", errors.New("two segments hold the same offsets"))
		}
		return
	}
	torn := span{s.Size, size}
	var markers []byte
	if keepCopy {
		markers = r.abortAtCut(s)
	}
	r.sizes[segmentName(s.Base, logSuffix)] = s.Size
	r.repairData(s, func(file filesystem.File) error {
		if keepCopy {
			save := func(w io.Writer) error { return copyRange(w, file, torn) }
			if err := writeFile(files, copyName(s.Base, torn.from), save); err != nil {
				return err
			}
			if err := files.SyncDirectory(l.path("")); err != nil {
				return err
			}
		}
		if len(markers) > 0 {
			if _, err := file.WriteAt(markers, torn.from); err != nil {
				return err
			}
		}
		return file.Truncate(torn.from + int64(len(markers)))
	})
}
