package soak

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

var (
	errLost      = errors.New("lost")
	errDoubled   = errors.New("doubled")
	errSkipped   = errors.New("lost or reordered")
	errMisplaced = errors.New("at the wrong offset")
	errCorrupt   = errors.New("corrupt")
	errForeign   = errors.New("another's bytes")
)

// A verdict keeps the first violation, whichever goroutine finds it.
type verdict struct{ first atomic.Pointer[error] }

func (v *verdict) report(err error) {
	if err != nil {
		v.first.CompareAndSwap(nil, &err)
	}
}

func (v *verdict) err() error {
	if err := v.first.Load(); err != nil {
		return *err
	}
	return nil
}

// A mark names one client. It is the client's topic, and recurs all through its records.
type mark string

const markPrefix = "soak-client-"

func newMark(client int) mark { return mark(fmt.Sprintf("%s%03d", markPrefix, client)) }

const (
	firstRecordBytes = 256 << 10 // so that a few fetches of offset 0 overflow any socket buffer
	largeRecordBytes = 64 << 10  // the proxy streams responses above this size
	largeRecordOdds  = 500
)

// A stream is one partition's records. It has one idempotent producer, so they belong in the order of their numbers.
type stream struct {
	seed      uint64
	owner     mark
	partition int32
}

func (s stream) String() string { return fmt.Sprintf("%s/%d", s.owner, s.partition) }

// record returns the stream's name, the number, filler, and a checksum of them all.
func (s stream) record(number int64) []byte {
	random := rand.New(rand.NewPCG(s.seed+uint64(crc32.ChecksumIEEE([]byte(s.String()))), uint64(number)))
	size := random.IntN(500)
	if number == 0 {
		size = firstRecordBytes
	} else if random.IntN(largeRecordOdds) == 0 {
		size = largeRecordBytes + random.IntN(2*largeRecordBytes)
	}
	value := binary.BigEndian.AppendUint64([]byte(s.String()), uint64(number))
	for len(value) < size {
		value = binary.BigEndian.AppendUint64(append(value, s.owner...), random.Uint64())
	}
	return binary.BigEndian.AppendUint32(value, crc32.ChecksumIEEE(value))
}

// number verifies a record and returns its number.
func (s stream) number(value []byte) (int64, error) {
	end := len(value) - crc32.Size
	if end < len(s.String())+8 || crc32.ChecksumIEEE(value[:end]) != binary.BigEndian.Uint32(value[end:]) {
		return 0, errCorrupt
	}
	rest, ours := bytes.CutPrefix(value, []byte(s.String()))
	if !ours {
		return 0, errForeign
	}
	return int64(binary.BigEndian.Uint64(rest)), nil
}

// A placement is the offset of each record of a stream. Offsets count up from 0, and all who report one must agree.
type placement struct {
	mutex       sync.Mutex
	offsets     []int64 // by number
	gapsAllowed int
}

// allowGap is for a crash that may tear the log's tail. The embedded log then skips offsets, once.
func (p *placement) allowGap() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.gapsAllowed++
}

// end returns the offset that follows the first count records, or 0 while the last of them has no place.
func (p *placement) end(count int64) int64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if count == 0 || count > int64(len(p.offsets)) {
		return 0
	}
	return p.offsets[count-1] + 1
}

// place reports whether a record can be at an offset. Each reporter goes through the numbers in order.
func (p *placement) place(number, offset int64) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	placed := int64(len(p.offsets))
	if number != placed {
		return number < placed && p.offsets[number] == offset
	}
	next := int64(0)
	if placed > 0 {
		next = p.offsets[placed-1] + 1
	}
	if offset > next {
		p.gapsAllowed--
	}
	p.offsets = append(p.offsets, offset)
	return offset >= next && p.gapsAllowed >= 0
}

// A ledger follows a stream. Each count has one writer, and any goroutine may read it.
type ledger struct {
	stream
	*placement                   // shared with the ledger of the audit
	sent, acknowledged, received atomic.Int64
}

// acknowledge takes the offset that the producer was given for a record.
func (l *ledger) acknowledge(number, offset int64) error {
	l.acknowledged.Add(1)
	if !l.place(number, offset) {
		return fmt.Errorf("%v: record %d was acknowledged %w, %d", l.stream, number, errMisplaced, offset)
	}
	return nil
}

// receive takes the consumer's next record.
func (l *ledger) receive(offset int64, value []byte) error {
	due := l.received.Add(1) - 1
	number, err := l.number(value)
	switch {
	case err != nil:
		return fmt.Errorf("%v: offset %d: %w", l.stream, offset, err)
	case number < due:
		err = errDoubled
	case number > due:
		err = errSkipped
	case !l.place(number, offset):
		err = errMisplaced
	default:
		return nil
	}
	return fmt.Errorf("%v: offset %d holds record %d when %d is due: %w", l.stream, offset, number, due, err)
}

// balance judges a stream that was read to the end of its log, once every record had its answer.
func (l *ledger) balance() error {
	acknowledged, received := l.acknowledged.Load(), l.received.Load()
	if received == acknowledged {
		return nil
	}
	err := errLost
	if received > acknowledged {
		err = errDoubled
	}
	return fmt.Errorf("%v: %d records were acknowledged and %d received: %w", l.stream, acknowledged, received, err)
}
