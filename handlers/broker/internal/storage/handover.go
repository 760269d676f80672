package storage

// Checkpoint moves every log's recovery point to its end, while appends go on. A start that follows soon has little to read.
func (s *Store) Checkpoint() error { return inParallel(s.logs(), (*Log).checkpointIfChanged) }

// SkipLastCheckpoint makes Close quick, for a directory that is opened again at once on this machine. Like a killed process,
// it then leaves the unsynced records to the page cache, where the next start reads them. That spares several syncs for each log.
func (s *Store) SkipLastCheckpoint() {
	s.identity.Lock()
	cacheOutlivesUs := s.marker.CacheID != unknownCache
	s.identity.Unlock()
	s.skipsCheckpoints.Store(cacheOutlivesUs)
}
