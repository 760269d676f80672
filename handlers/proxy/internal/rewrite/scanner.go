package rewrite

import (
	"errors"

	"github.com/headgate-kafka/headgate/handlers/internal/schema"
	"github.com/headgate-kafka/headgate/wire"
)

// A Scanner follows a response, piece by piece, to where its addresses begin.
// It holds no bytes and never looks at records.
type Scanner struct {
	walker    schema.Walker
	remaining int32
	done      bool
}

// NewScanner returns a scanner for a response of the given size. [Needed] must
// hold for the key and version.
func NewScanner(key, version int16, size int) Scanner {
	return Scanner{walker: rules[key].query.Walk(wire.APIKey(key), version, size), remaining: int32(size)}
}

// Done reports whether the scanner has reached the addresses.
func (s *Scanner) Done() bool { return s.done }

// Remaining returns how many bytes of the response have not been stepped over.
func (s *Scanner) Remaining() int { return int(s.remaining) }

// Scan steps over what it can, and returns how many bytes that is. The next
// call must start at that offset, which lies beyond data if a field does: the
// caller relays the difference unseen. Data may run past the response's end.
func (s *Scanner) Scan(data []byte) (int, error) {
	if s.done {
		return 0, nil
	}
	from := s.walker.Offset()
	first, err := s.walker.Next(data, from)
	to := s.walker.Offset()
	if err == nil {
		s.done, to = true, first.Start
	} else if !errors.Is(err, wire.ErrTruncated) {
		return 0, ErrMalformed
	}
	s.remaining -= int32(to - from)
	return to - from, nil
}
