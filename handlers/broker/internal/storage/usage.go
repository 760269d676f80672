package storage

import "github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"

// Bytes returns the size of the log's files, without their indexes.
func (l *Log) Bytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return totalSize(l.segments)
}

// LeaderEpoch is that of every log. It rises with each start.
func (s *Store) LeaderEpoch() int32 { return s.leaderEpoch }

// Space describes the volume of the data directory.
func (s *Store) Space() (space filesystem.Space, known bool) {
	return s.files.Space(s.options.Directory)
}
