package storage

import "github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"

// Disk space is set aside ahead of large batches, which makes them cheaper to write. The file's size does not show it.
const (
	minReservingBatchBytes = 16 << 10
	// What is reserved and not yet written is at most this, and at most a quarter of the segment.
	maxReservedBytes = 8 << 20
)

// reserve needs a reference to the data file.
func (s *segment) reserve(batchBytes int64) {
	if end := s.Size + batchBytes; batchBytes >= minReservingBatchBytes && end > s.reserved {
		s.reserved = end + min(s.Size/4, maxReservedBytes)
		s.data.handle.Reserve(s.Size, s.reserved-s.Size)
	}
}

// releaseReserved does not ask s.reserved, which knows nothing of the time before the last start.
// A failure only leaves the space taken until the segment is deleted.
func (s *segment) releaseReserved() {
	if s.Size >= minReservingBatchBytes {
		_ = s.data.use(func(file filesystem.File) error { return file.Truncate(s.Size) })
	}
}
