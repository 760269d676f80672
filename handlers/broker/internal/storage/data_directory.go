package storage

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
	"github.com/headgate-kafka/headgate/handlers/internal/topicnames"
)

const (
	// format numbers the layout of the whole directory. Raise it for any change
	// that an older version would misread.
	format     = 3
	markerName = "headgate.json"
	lockName   = "headgate.lock"

	// producerIDBlock is how many ids one write of the marker reserves. A
	// restart skips what is left of a block.
	producerIDBlock = 1000
)

// marker says that a directory is ours.
type marker struct {
	Format         int    `json:"format"`
	ClusterID      string `json:"cluster_id"`
	NextProducerID int64  `json:"next_producer_id"` // no id from here on was ever issued
	LeaderEpoch    int32  `json:"leader_epoch"`     // no batch has a later one
	// CacheID is that of the run in progress, and empty after a clean stop. Format 1 has none.
	CacheID string `json:"cache_id,omitempty"`
	// NeverSync says that records may have been acknowledged without a sync since the last clean stop.
	NeverSync bool `json:"never_sync,omitempty"`
	// LostAcknowledged is set by a start that may have lost such records, until the transactions have been seen to.
	LostAcknowledged bool `json:"lost_acknowledged,omitempty"`
	// SegmentEndsSince is the leader epoch from which compaction has kept to the rule in keepsSegmentEnd. A version
	// without the rule drops the field.
	SegmentEndsSince *int32 `json:"segment_ends_since,omitempty"`
	gapHistory
}

// lockDirectory takes two locks. The one on the directory needs no file, so a
// directory that is not ours can be refused untouched. The one on a file is
// the one that other hosts see.
func (s *Store) lockDirectory() error {
	lock, err := s.files.Lock(s.options.Directory)
	if err != nil {
		return err
	}
	s.locks = append(s.locks, lock)
	if _, err := s.readMarker(); err != nil {
		return err
	}
	lock, err = s.files.LockFile(s.path(lockName))
	if err != nil {
		return err
	}
	s.locks = append(s.locks, lock)
	return nil
}

// readMarker returns nil for an empty directory, and an error for one that is not ours to use.
func (s *Store) readMarker() (*marker, error) {
	contents, err := readFile(s.files, s.path(markerName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s.checkEmpty()
	}
	if err != nil {
		return nil, err
	}
	parsed, err := parseMarker(contents)
	return &parsed, err
}

// claimDirectory begins a leader epoch, the first if the directory is empty.
func (s *Store) claimDirectory() error {
	found, err := s.readMarker() // again: another host may have written it before we had the lock
	if err != nil {
		return err
	}
	if found == nil {
		return s.formatDirectory()
	}
	s.marker = *found
	s.leaderEpoch = s.marker.LeaderEpoch + 1
	s.noteSegmentEnds()
	s.judgeLastRun()
	// A directory that cannot be written fails the start rather than the first
	// append. A full disk passes, since it can still be read and have topics deleted.
	return ignore(ignore(s.writeMarker(s.marker), syscall.ENOSPC), syscall.EDQUOT)
}

func parseMarker(contents []byte) (marker, error) {
	// The format alone first: a newer one may give other fields other types.
	var version struct {
		Format int `json:"format"`
	}
	if json.Unmarshal(contents, &version) == nil && version.Format > format {
		return marker{}, fmt.Errorf("it has format %d, from a newer Headgate; this one reads up to format %d", version.Format, format)
	}
	parsed := marker{NextProducerID: -1}
	if err := json.Unmarshal(contents, &parsed); err != nil {
		return marker{}, fmt.Errorf("%s is damaged: %w", markerName, err)
	}
	if parsed.Format < 1 || parsed.ClusterID == "" || parsed.NextProducerID < 0 {
		return marker{}, fmt.Errorf("%s is damaged: a field is missing", markerName)
	}
	if parsed.LeaderEpoch < 0 || parsed.LeaderEpoch == math.MaxInt32 {
		return marker{}, fmt.Errorf("%s is damaged: no leader epoch can follow %d", markerName, parsed.LeaderEpoch)
	}
	if !slices.IsSorted(parsed.Epochs) || parsed.Older < 0 {
		return marker{}, fmt.Errorf("%s is damaged: its gaps are out of order", markerName)
	}
	return parsed, nil
}

func (s *Store) checkEmpty() error {
	entries, err := s.files.List(s.options.Directory)
	// What a fresh volume, a file browser or an interrupted first start leaves.
	harmless := []string{"lost+found", ".DS_Store", lockName, markerName + temporarySuffix}
	for _, entry := range entries {
		if !slices.Contains(harmless, entry.Name) {
			return fmt.Errorf("it holds %q but no %s, so it is not Headgate's; name an empty directory", entry.Name, markerName)
		}
	}
	return err
}

func (s *Store) formatDirectory() error {
	// An earlier start may have been killed between making the directory and syncing its parent.
	if err := ignore(s.files.SyncDirectory(filepath.Dir(s.options.Directory)), fs.ErrPermission); err != nil {
		return err
	}
	s.marker.ClusterID = topicnames.FormatID(newID())
	s.noteSegmentEnds()
	s.judgeLastRun()
	return s.writeMarker(s.marker)
}

func (s *Store) noteSegmentEnds() {
	s.segmentEndsSince = s.leaderEpoch
	if since := s.marker.SegmentEndsSince; since != nil {
		s.segmentEndsSince = *since
	}
	s.marker.SegmentEndsSince = &s.segmentEndsSince
}

// foldsCase reports whether names that differ only in case are the same file, as on most Macs.
func (s *Store) foldsCase() bool {
	_, err := readFile(s.files, s.path(strings.ToUpper(markerName)))
	return err == nil
}

// writeMarker is also the whole migration from formats 1 and 2, which have only less in them.
func (s *Store) writeMarker(next marker) error {
	next.Format, next.LeaderEpoch = format, s.leaderEpoch
	path := s.path(markerName)
	if err := writeJSON(s.files, path, path+temporarySuffix, next); err != nil {
		return err
	}
	s.marker = next
	s.epochSaved.Store(true)
	return nil
}

func writeJSON[T any](files filesystem.FileSystem, path, temporary string, value T) error {
	contents, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	if len(contents) >= maxSmallFileBytes {
		return fmt.Errorf("%s %w", path, errFileTooLarge)
	}
	return replaceFile(files, path, temporary, writing(append(contents, '\n')))
}

// ClusterID is made when the directory is first used, and never changes.
func (s *Store) ClusterID() string { return s.clusterID }

// NewProducerID returns an id that this directory has never issued.
func (s *Store) NewProducerID() (int64, error) {
	s.identity.Lock()
	defer s.identity.Unlock()
	if s.closing.Load() {
		return -1, ErrClosed
	}
	if s.nextProducerID == s.marker.NextProducerID {
		next := s.marker
		next.NextProducerID += producerIDBlock
		if err := s.writeMarker(next); err != nil {
			return -1, s.fault("reserve producer ids in", markerName, err)
		}
	}
	s.nextProducerID++
	return s.nextProducerID - 1, nil
}

// newID returns a random version 4 UUID. As in Kafka, its text never starts
// with a dash, which a command line would take for a flag.
func newID() (id [16]byte) {
	for {
		_, _ = rand.Read(id[:]) // documented never to fail
		id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
		if topicnames.FormatID(id)[0] != '-' {
			return id
		}
	}
}
