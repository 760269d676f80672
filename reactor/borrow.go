package reactor

import (
	"slices"
	"sync"
)

// Loans come in steps, not in powers of two: the response pool is charged a reply's length, and should be nearly right.
const (
	loanStepBytes = 1 << 10
	maxLoanBytes  = 32 << 10
)

// loan is memory for a part of a reply. It is the request's until the reply has left.
type loan struct {
	bytes []byte
	next  *loan // of the same request
}

var spareLoans [maxLoanBytes / loanStepBytes]sync.Pool

func loanClass(size int) int { return (size - 1) / loanStepBytes }

// Borrow, called during Handle or a resume, returns size bytes for a Part of the reply. They are taken back when it
// has been sent, so up to 32 KiB they cost no allocation. Fill all of them: they may hold an earlier reply.
func (r *Request) Borrow(size int) []byte {
	if size <= 0 || size > maxLoanBytes {
		return make([]byte, size)
	}
	class := loanClass(size)
	l, reused := spareLoans[class].Get().(*loan)
	if !reused {
		l = &loan{bytes: make([]byte, (class+1)*loanStepBytes)}
	}
	l.bytes, l.next, r.loans = l.bytes[:size], r.loans, l
	return slices.Clip(l.bytes)
}

func (r *Request) returnLoans() (bytes int) {
	for l := r.loans; l != nil; l = r.loans {
		r.loans, l.next = l.next, nil
		bytes += len(l.bytes)
		poison(l.bytes)
		spareLoans[loanClass(len(l.bytes))].Put(l)
	}
	return bytes
}
