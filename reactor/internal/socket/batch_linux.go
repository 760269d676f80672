package socket

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// From linux/io_uring.h.
const (
	opSend          = 26
	opReceive       = 27
	enterGetEvents  = 1 << 0
	offsetOfEntries = 0x10000000
	setupSubmitAll  = 1 << 7 // One send that fails does not hold back the others. It came with Linux 5.18.
)

type ringParameters struct {
	submissions, completions, flags, _, _, features uint32
	_                                               [4]uint32
	submission                                      struct{ head, tail, _, _, _, _, array, _, _, _ uint32 }
	completion                                      struct{ head, tail, _, _, _, entries, _, _, _, _ uint32 }
}

type submission struct {
	opcode, _    uint8
	_            uint16
	fd           int32
	_            uint64
	address      uint64
	length       uint32
	messageFlags uint32
	index        uint64
	_            [3]uint64
}

type completion struct {
	index  uint64
	result int32
	_      uint32
}

// Batch makes the reads or sends of many sockets in one system call, through io_uring. None of them may wait, so
// all have ended when that call returns, and the kernel never holds a buffer beyond it. It is for one goroutine at a time.
type Batch struct {
	fd             int
	rings, entries []byte // mapped

	submissions                    *[MaxBatch]submission
	completions                    *[2 * MaxBatch]completion
	submitted, consumed, completed *atomic.Uint32
	taken                          *atomic.Uint32 // by the kernel, of those submitted

	count   int
	buffers [MaxBatch][]byte // keeps them alive, since a submission has only their address
	results [MaxBatch]int32
}

// NewBatch fails where the kernel lacks io_uring or forbids it, as most containers do.
func NewBatch() (*Batch, error) {
	parameters := ringParameters{flags: setupSubmitAll}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, MaxBatch, uintptr(unsafe.Pointer(&parameters)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	b := &Batch{fd: int(fd)}
	size := max(parameters.submission.array+4*MaxBatch, parameters.completion.entries+uint32(unsafe.Sizeof(*b.completions)))
	var ringsErr, entriesErr error
	b.rings, ringsErr = unix.Mmap(b.fd, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	b.entries, entriesErr = unix.Mmap(b.fd, offsetOfEntries, int(unsafe.Sizeof(*b.submissions)), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err := errors.Join(ringsErr, entriesErr); err != nil {
		b.Close()
		return nil, os.NewSyscallError("mmap", err)
	}
	counter := func(offset uint32) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&b.rings[offset])) }
	b.submitted, b.taken = counter(parameters.submission.tail), counter(parameters.submission.head)
	b.consumed, b.completed = counter(parameters.completion.head), counter(parameters.completion.tail)
	b.submissions = (*[MaxBatch]submission)(unsafe.Pointer(&b.entries[0]))
	b.completions = (*[2 * MaxBatch]completion)(unsafe.Pointer(&b.rings[parameters.completion.entries]))
	for place := range uint32(MaxBatch) {
		counter(parameters.submission.array + 4*place).Store(place)
	}
	return b, nil
}

// Send adds one, of bytes that are on the heap. There is room for MaxBatch.
func (b *Batch) Send(fd int, p []byte) { b.add(opSend, fd, p) }

// Receive is the same for a read.
func (b *Batch) Receive(fd int, p []byte) { b.add(opReceive, fd, p) }

func (b *Batch) add(opcode uint8, fd int, p []byte) {
	b.submissions[(b.submitted.Load()+uint32(b.count))%MaxBatch] = submission{
		opcode: opcode, fd: int32(fd), address: uint64(uintptr(unsafe.Pointer(&p[0]))), length: uint32(len(p)),
		messageFlags: unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL, index: uint64(b.count),
	}
	b.buffers[b.count] = p
	b.count++
}

// Submit makes the calls. Until the next one, [Batch.Result] has their outcomes.
func (b *Batch) Submit() {
	if b.count == 0 {
		return
	}
	first := b.submitted.Load()
	b.submitted.Store(first + uint32(b.count))
	_, _, _ = unix.RawSyscall6(unix.SYS_IO_URING_ENTER, uintptr(b.fd), uintptr(b.count), 0, enterGetEvents, 0, 0)
	// What the kernel has not taken, for whatever reason, is withdrawn. It counts as interrupted, and so is left to a plain call.
	taken := b.taken.Load()
	b.submitted.Store(taken)
	for index := int(taken - first); index < b.count; index++ {
		b.results[index] = -int32(unix.EINTR)
	}
	for b.completed.Load() != taken {
		_, _, _ = unix.RawSyscall6(unix.SYS_IO_URING_ENTER, uintptr(b.fd), 0, uintptr(taken-first), enterGetEvents, 0, 0)
	}
	for place := first; place != taken; place++ {
		done := &b.completions[place%(2*MaxBatch)]
		b.results[done.index] = done.result
	}
	b.consumed.Store(taken)
	clear(b.buffers[:b.count])
	b.count = 0
}

// Result is what a plain call would have returned for the one that was added at this index.
func (b *Batch) Result(index int) (int, unix.Errno) {
	if result := b.results[index]; result < 0 {
		return 0, unix.Errno(-result)
	}
	return int(b.results[index]), 0
}

// Close frees the ring.
func (b *Batch) Close() {
	for _, mapped := range [][]byte{b.rings, b.entries} {
		if mapped != nil {
			_ = unix.Munmap(mapped) // It fails only for what is not mapped.
		}
	}
	Close(b.fd)
}
