package storage

import (
	"testing"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem"
)

// spaceFile keeps account of the disk space that a file takes, and has no contents.
type spaceFile struct {
	filesystem.File
	taken, reservations int64
}

func (f *spaceFile) WriteAt(p []byte, position int64) (int, error) {
	f.taken = max(f.taken, position+int64(len(p)))
	return len(p), nil
}

func (f *spaceFile) Reserve(position, length int64) {
	f.taken = max(f.taken, position+length)
	f.reservations++
}

func (f *spaceFile) Truncate(size int64) error {
	f.taken = size
	return nil
}

func TestReservedSpaceIsBoundedAndGivenBack(t *testing.T) {
	file := new(spaceFile)
	s := &segment{data: &File{pool: new(filePool), handle: file}}
	write := func(batch []byte, count int) {
		for range count {
			if err := s.write(batch); err != nil {
				t.Fatal(err)
			}
			s.Size += int64(len(batch))
			if spare := file.taken - s.Size; spare > min(s.Size/4, maxReservedBytes) {
				t.Fatalf("%d bytes are reserved past the %d that are written", spare, s.Size)
			}
		}
	}
	if write(make([]byte, minReservingBatchBytes-1), 10); file.reservations != 0 {
		t.Errorf("small batches made %d reservations", file.reservations)
	}
	if write(make([]byte, 100_000), 1000); file.taken == s.Size || file.reservations > 50 {
		t.Errorf("large batches made %d reservations, and left %d bytes", file.reservations, file.taken-s.Size)
	}
	s.reserved = 0 // as after a start
	if s.releaseReserved(); file.taken != s.Size {
		t.Errorf("a sealed segment of %d bytes takes %d", s.Size, file.taken)
	}
}
