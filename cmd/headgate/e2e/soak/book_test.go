package soak

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
)

var (
	errUncommitted = errors.New("read as committed, though its commit was never asked for")
	errTorn        = errors.New("committed in part")
)

// An outcome is what a writer knows of one of its transactions.
type outcome int

const (
	uncommitted outcome = iota // open, aborted or abandoned
	inDoubt                    // its commit was asked for
	committed                  // and acknowledged
)

// A book is one writer's transactions, by number. Any goroutine may use it.
type book struct {
	name    string
	mutex   sync.Mutex
	entries []entry
}

type entry struct {
	records int
	outcome outcome
}

func (b *book) begin(records int) (number int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.entries = append(b.entries, entry{records: records})
	return len(b.entries) - 1
}

func (b *book) note(number int, o outcome) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.entries[number].outcome = o
}

func (b *book) record(number, index int) []byte {
	return fmt.Appendf(nil, "%s %d %d", b.name, number, index)
}

// A reading is what one consumer with read_committed has had of a book. The book's mutex guards it.
type reading struct {
	*book
	counts map[int]int       // of records, by transaction
	latest map[string][2]int // transaction and index, by partition
}

func (b *book) read() *reading {
	return &reading{book: b, counts: map[int]int{}, latest: map[string][2]int{}}
}

// receive takes the next record of a partition.
func (r *reading) receive(partition string, value []byte) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var number, index int
	_, err := fmt.Sscanf(string(value), r.name+" %d %d", &number, &index)
	latest, begun := r.latest[partition]
	switch {
	case err != nil || number < 0 || number >= len(r.entries) || index >= r.entries[number].records:
		err = errCorrupt
	case r.entries[number].outcome == uncommitted:
		err = errUncommitted
	case begun && (number < latest[0] || number == latest[0] && index <= latest[1]):
		err = errDoubled
	default:
		r.latest[partition] = [2]int{number, index}
		r.counts[number]++
		return nil
	}
	return fmt.Errorf("record %q in %s: %w", value, partition, err)
}

// hasLast reports whether all of the book's last transaction was received.
func (r *reading) hasLast() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	last := len(r.entries) - 1
	return r.counts[last] == r.entries[last].records
}

// settle judges a reading that has reached the end, and settles the doubts by it, so that any later one must agree.
func (r *reading) settle() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for number := range r.entries {
		e, count := &r.entries[number], r.counts[number]
		switch {
		case count == e.records:
			e.outcome = committed
		case count > 0:
			return fmt.Errorf("%s: transaction %d, with %d of %d records, was %w", r.name, number, count, e.records, errTorn)
		case e.outcome == committed:
			return fmt.Errorf("%s: transaction %d was committed and is %w", r.name, number, errLost)
		default:
			e.outcome = uncommitted
		}
	}
	return nil
}

func TestTheBookCatchesEachViolation(t *testing.T) {
	// Each transaction has two records, and a log names them by transaction and index.
	outcomes := []outcome{committed, uncommitted, inDoubt, committed}
	for name, test := range map[string]struct {
		logs []string
		want error
	}{
		"the doubtful one committed": {[]string{"00 01 20 21 30 31", "00 01 20 21 30 31"}, nil},
		"the doubtful one aborted":   {[]string{"00 01 30 31", "00 01 30 31"}, nil},
		"an aborted record":          {[]string{"00 01 10 30 31"}, errUncommitted},
		"a committed one lost":       {[]string{"30 31"}, errLost},
		"half of a committed one":    {[]string{"00 30 31"}, errTorn},
		"half of the doubtful one":   {[]string{"00 01 21 30 31"}, errTorn},
		"a record doubled":           {[]string{"00 00 30 31"}, errDoubled},
		"out of order":               {[]string{"30 31 00 01"}, errDoubled},
		"never written":              {[]string{"00 01 02"}, errCorrupt},
		"read once and then gone":    {[]string{"00 01 20 21 30 31", "00 01 30 31"}, errLost},
		"skipped once and then read": {[]string{"00 01 30 31", "00 01 20 21 30 31"}, errUncommitted},
	} {
		b, v := &book{name: "writer"}, verdict{}
		for _, o := range outcomes {
			b.note(b.begin(2), o)
		}
		for _, log := range test.logs {
			r := b.read()
			for _, record := range strings.Fields(log) {
				v.report(r.receive("topic/0", b.record(int(record[0]-'0'), int(record[1]-'0'))))
			}
			if test.want == nil && !r.hasLast() {
				t.Errorf("%s: the last transaction is missed", name)
			}
			v.report(r.settle())
		}
		if !errors.Is(v.err(), test.want) {
			t.Errorf("%s: got %v, want %v", name, v.err(), test.want)
		}
	}
}
