package storage

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
)

// parallelLogs is how many logs are opened or checkpointed at once. That work
// is mostly waiting for the disk, which can merge concurrent syncs.
const parallelLogs = 16

// Store is an open data directory.
type Store struct {
	// Fixed by Open.
	options     Options
	files       filesystem.FileSystem
	locks       []io.Closer
	clusterID   string
	leaderEpoch int32
	gaps        gapHistory
	caseFolding bool
	faultLogger zerolog.Logger

	segmentEndsSince int32 // see marker

	pool      filePool
	syncer    syncer
	chores    chores
	health    health
	producers producerBudget

	// searching is held while a lookup by time has a batch decompressed, so that
	// each worker cannot hold one.
	searching sync.Mutex

	closing          atomic.Bool
	skipsCheckpoints atomic.Bool // see SkipLastCheckpoint
	epochSaved       atomic.Bool // the marker on disk has leaderEpoch
	syncs, failures  atomic.Uint64

	// Read without a lock, written under catalogue.
	byName sync.Map // string to *Topic
	byID   sync.Map // [16]byte to *Topic

	catalogue sync.Mutex        // held for the whole of a change to the topics
	names     map[string]string // each topic's name, by its collisionKey
	deleting  map[string]string // the same for deleted topics whose files are not yet gone
	// orphans has, by topic name, the partition directories that belong to no topic.
	orphans map[string]map[string]bool

	identity       sync.Mutex // guards the two below
	marker         marker
	nextProducerID int64
}

// Open locks a data directory, creating it if need be, and recovers its logs.
// It refuses one that holds anything else or has a newer format, untouched.
func Open(options Options) (*Store, error) {
	if options.Directory == "" {
		return nil, errors.New("no data directory is named")
	}
	options = options.withDefaults()
	options.Directory = filepath.Clean(options.Directory)
	s := &Store{
		options:     options,
		files:       options.FileSystem,
		faultLogger: sampleFaults(options.Logger),
		pool:        filePool{files: options.FileSystem, own: int64(options.MaxOpenFiles)},
		names:       map[string]string{},
		deleting:    map[string]string{},
		orphans:     map[string]map[string]bool{},
	}
	s.chores.init()
	s.producers.init(options)
	if err := s.open(); err != nil {
		err = errors.Join(err, s.release())
		return nil, fmt.Errorf("data directory %s: %w", options.Directory, err)
	}
	s.startChores()
	return s, nil
}

func (s *Store) open() error {
	directory := s.options.Directory
	if err := makeDirectories(s.files, directory); err != nil {
		return err
	}
	if err := s.lockDirectory(); err != nil {
		return err
	}
	if err := s.claimDirectory(); err != nil {
		return err
	}
	s.clusterID, s.nextProducerID, s.caseFolding = s.marker.ClusterID, s.marker.NextProducerID, s.foldsCase()
	return s.loadCatalogue()
}

// Close syncs and checkpoints every log, so that the next start reads none of
// them. When it returns, every AfterSync has completed. Regions stay readable
// until they are released.
func (s *Store) Close() error {
	if s.closing.Swap(true) {
		return nil
	}
	// Changes that began before the flag was set end first.
	s.catalogue.Lock()
	s.identity.Lock()
	logs := s.logs()
	s.identity.Unlock()
	s.catalogue.Unlock()

	for _, log := range logs {
		log.shut(ErrClosed)
	}
	s.chores.stop()
	s.syncer.running.Wait()
	if s.skipsCheckpoints.Load() {
		return s.release()
	}
	err := inParallel(logs, (*Log).checkpointIfChanged)
	if !slices.ContainsFunc(logs, (*Log).hasUnsynced) {
		s.setCacheID("")
	}
	return errors.Join(err, s.release())
}

func (s *Store) release() error {
	for _, log := range s.logs() {
		log.retire()
	}
	var err error
	for _, lock := range slices.Backward(s.locks) {
		err = errors.Join(err, lock.Close())
	}
	return err
}

func (s *Store) path(name string) string { return filepath.Join(s.options.Directory, name) }

func (s *Store) nowMillis() int64 { return s.options.Now().UnixMilli() }

func (s *Store) logs() []*Log {
	var logs []*Log
	for _, topic := range s.Topics() {
		logs = append(logs, topic.Partitions...)
	}
	return logs
}

// inParallel acts on every log, and returns the first error.
func inParallel(logs []*Log, action func(*Log) error) error {
	var (
		workers sync.WaitGroup
		next    atomic.Int64
		first   atomic.Pointer[error]
	)
	for range min(parallelLogs, len(logs)) {
		workers.Go(func() {
			for i := next.Add(1); i <= int64(len(logs)); i = next.Add(1) {
				if err := action(logs[i-1]); err != nil {
					first.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	workers.Wait()
	if err := first.Load(); err != nil {
		return *err
	}
	return nil
}

// Stats is a snapshot for metrics.
type Stats struct {
	Topics, Partitions, Segments int
	FailedPartitions             int   // refusing appends until a restart
	Bytes                        int64 // in log files
	OpenFiles                    int
	Syncs, Failures              uint64 // of log files, and errors of the disk, since Open
}

// Stats visits every log.
func (s *Store) Stats() Stats {
	stats := Stats{OpenFiles: int(s.pool.count.Load()), Syncs: s.syncs.Load(), Failures: s.failures.Load()}
	for _, topic := range s.Topics() {
		stats.Topics++
		stats.Partitions += len(topic.Partitions)
		for _, log := range topic.Partitions {
			log.mu.Lock()
			stats.Segments += len(log.segments)
			stats.Bytes += totalSize(log.segments)
			if log.failure != nil {
				stats.FailedPartitions++
			}
			log.mu.Unlock()
		}
	}
	return stats
}
