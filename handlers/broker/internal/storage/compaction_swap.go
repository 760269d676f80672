package storage

import (
	"bufio"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/headgate-kafka/headgate/wire"
)

// rewrite replaces neighbouring segments by one with the records that are
// kept. The new files are written under other names; a checkpoint that lists
// them is the moment of change; renaming them and removing the old ones is
// tidying, which recovery can finish.
func (c *compaction) rewrite(group []*segment) error {
	l := c.log
	cleaned := l.newSegment(group[0].Base, cleanedSuffix)
	cleaned.Created, cleaned.Modified = group[0].Created, group[len(group)-1].Modified
	if err := c.write(cleaned, group); err != nil {
		cleaned.closeFiles()
		return errors.Join(err, l.removeSegmentFiles(cleaned.Base, cleanedSuffix))
	}

	l.saving.Lock()
	defer l.saving.Unlock()
	l.mu.Lock()
	first := slices.Index(l.segments, group[0])
	l.mu.Unlock()
	err := l.save(func(saved *checkpoint) {
		saved.Swap = cleaned.Base
		saved.segments = slices.Replace(saved.segments, first, first+len(group), cleaned.saved())
		saved.aborts = slices.DeleteFunc(saved.aborts, func(a savedAborts) bool {
			return a.Base >= cleaned.Base && a.Base <= group[len(group)-1].Base
		})
	})
	if err != nil {
		// The checkpoint may be on the disk, so the files must stay. The next pass or start sees to them.
		cleaned.closeFiles()
		return err
	}

	l.mu.Lock()
	l.takeSegments(first, first+len(group), cleaned)
	l.mu.Unlock()
	for _, old := range group {
		old.closeFiles()
	}
	l.repairs = append(l.repairs, func() error { return l.finishSwap(cleaned, group) })
	return l.finishRepairs()
}

func (l *Log) finishSwap(cleaned *segment, group []*segment) error {
	for i, file := range cleaned.files() {
		if err := file.rename(l.path(segmentName(cleaned.Base, segmentSuffixes[i]))); err != nil {
			return err
		}
	}
	if group[0].aborts != nil {
		if err := removeFile(l.store.files, l.path(segmentName(cleaned.Base, abortIndexSuffix))); err != nil {
			return err
		}
	}
	for _, old := range group[1:] {
		if err := l.removeSegmentFiles(old.Base, ""); err != nil {
			return err
		}
	}
	return l.store.files.SyncDirectory(l.path(""))
}

// write fills a new segment, and makes it durable.
func (c *compaction) write(cleaned *segment, group []*segment) error {
	if err := cleaned.create(); err != nil {
		return err
	}
	if err := cleaned.data.acquire(); err != nil {
		return err
	}
	defer cleaned.data.Release()
	out := bufio.NewWriterSize(io.NewOffsetWriter(cleaned.data.handle, 0), scanWindowBytes)
	var filtered []byte
	copyBatch := func(s *segment, batch wire.Batch) (err error) {
		filtered, err = c.filter(filtered[:0], s, batch)
		if err != nil || len(filtered) == 0 {
			return err
		}
		cleaned.track(filtered, c.config.IndexIntervalBytes)
		if cleaned.Size > math.MaxInt32 {
			return errors.New("the segment grew beyond 2 GiB when it was compressed again")
		}
		if _, err := out.Write(filtered); err != nil {
			return err
		}
		return cleaned.flushFullIndexes()
	}
	for _, s := range group {
		if s.Size > 0 {
			c.groupEnd = s.Next
		}
	}
	for _, s := range group {
		if err := c.eachBatch(s, copyBatch); err != nil {
			return err
		}
	}
	if err := errors.Join(out.Flush(), cleaned.seal()); err != nil {
		return err
	}
	for _, x := range cleaned.indexes() {
		if err := c.log.syncFile(cleaned, x.file, &x.unsynced); err != nil {
			return err
		}
	}
	if err := cleaned.data.handle.Sync(); err != nil {
		return err
	}
	return c.log.store.files.SyncDirectory(c.log.path(""))
}
