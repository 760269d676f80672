package reactor

import (
	"slices"
	"sync"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
)

// Reply buffers come in steps, not in powers of two: the response pool is charged a reply's length, and should be nearly right.
const (
	replyBufferStepBytes = 1 << 10
	maxReplyBufferBytes  = 32 << 10
)

// replyBuffer is memory for a part of a reply. It is the request's until the reply has left.
type replyBuffer struct {
	bytes []byte
	next  *replyBuffer // of the same request
}

var spareReplyBuffers [maxReplyBufferBytes / replyBufferStepBytes]sync.Pool

func replyBufferClass(size int) int { return (size - 1) / replyBufferStepBytes }

// Borrow, called during Handle or a resume, returns size bytes for a Part of the reply. They are taken back when it
// has been sent, so up to 32 KiB they cost no allocation. Fill all of them: they may hold an earlier reply.
func (r *Request) Borrow(size int) []byte {
	if size <= 0 || size > maxReplyBufferBytes {
		return make([]byte, size)
	}
	class := replyBufferClass(size)
	b, reused := spareReplyBuffers[class].Get().(*replyBuffer)
	if !reused {
		b = &replyBuffer{bytes: make([]byte, (class+1)*replyBufferStepBytes)}
	}
	b.bytes, b.next, r.borrowed = b.bytes[:size], r.borrowed, b
	return slices.Clip(b.bytes)
}

func (r *Request) returnBuffers() (bytes int) {
	for b := r.borrowed; b != nil; b = r.borrowed {
		r.borrowed, b.next = b.next, nil
		bytes += len(b.bytes)
		memory.Poison(b.bytes)
		spareReplyBuffers[replyBufferClass(len(b.bytes))].Put(b)
	}
	return bytes
}
