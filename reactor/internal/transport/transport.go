// Package transport moves bytes through one non-blocking socket, in plaintext or under TLS. It remembers
// what the poller said, so that it makes no call that must fail. It knows no frames, queues or loops.
package transport

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/reactor/internal/poller"
	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// Shared is what the transports of one loop use in turn, so that an idle one holds no buffer.
type Shared struct {
	Calls     socket.Calls
	PipeBytes int
	Pieces    [socket.MaxPieces][]byte // for the argument of Write, which clears what it is given

	pipe    *socket.Pipe
	scratch *tlsScratch
}

// Conditions that stand beside the poller's flags.
const (
	atEnd    = poller.HungUp << (iota + 1) // no more can be read
	buffered                               // crypto/tls may hold records, though the socket is empty
	corked                                 // the kernel may be holding back a partial packet
)

// outputState is how far the sending direction is shut, which TCP allows while reading goes on.
type outputState uint8

const (
	outputOpen   outputState = iota
	outputEnding             // FIN follows what is queued
	outputEnded              // FIN was sent, or the socket is broken
)

// Transport is for one loop at a time, and must not be copied once it is in use.
type Transport struct {
	Shared   *Shared // of its present loop
	Received int64   // from the socket, in all

	tls         *session // nil for plaintext
	fd          int32    // -1: none
	lowWater    int32    // see Expect
	undelivered int32    // see Delivering
	flags       poller.Flags
	output      outputState
}

// Attach takes a socket, or -1, with what is known of it.
func (t *Transport) Attach(fd int, flags poller.Flags) { t.fd, t.flags = int32(fd), flags }

// Note records an event of the poller.
func (t *Transport) Note(flags poller.Flags) { t.flags |= flags }

func (t *Transport) FD() int        { return int(t.fd) }
func (t *Transport) Plain() bool    { return t.tls == nil }
func (t *Transport) Readable() bool { return t.flags&(poller.Readable|buffered) != 0 }
func (t *Transport) Writable() bool { return t.flags&poller.Writable != 0 }
func (t *Transport) AtEnd() bool    { return t.flags&atEnd != 0 }

// HungUp says that the peer sends no more. What it had sent may still be unread.
func (t *Transport) HungUp() bool { return t.flags&(poller.HungUp|atEnd) != 0 }

// Arrived is what Received will be when all that the kernel has now is read.
func (t *Transport) Arrived() int64 { return t.Received + int64(socket.Unread(t.FD())) }

// Delivered reports whether Read has returned all that came before a value of Arrived.
func (t *Transport) Delivered(mark int64) bool {
	if t.flags&buffered != 0 {
		mark += maxHeldBackBytes
	}
	return t.AtEnd() || t.Received >= mark
}

// Read returns the bytes that it got. With none, t is either no longer Readable or AtEnd. A clean end is no error.
func (t *Transport) Read(p []byte) (int, error) {
	if t.secured() {
		return t.tls.decrypt(p)
	}
	return t.receive(p)
}

// Discard reads into p without decrypting.
func (t *Transport) Discard(p []byte) {
	t.flags &^= buffered
	_, _ = t.receive(p) // an error shows as AtEnd
}

func (t *Transport) receive(p []byte) (int, error) {
	for t.flags&poller.Readable != 0 {
		n, errno := t.Shared.Calls.Receive(t.FD(), p)
		if errno == unix.EINTR {
			continue
		}
		return t.Took(n, errno, len(p))
	}
	return 0, nil
}

// Took takes the outcome of a read that had so much room, such as one that was made for t in a batch.
func (t *Transport) Took(n int, errno unix.Errno, room int) (int, error) {
	if errno == unix.EINTR {
		return 0, nil
	}
	if errno == 0 && n < room {
		t.emptied()
	}
	return t.checkReceived(n, errno)
}

// emptied leaves it to the poller to report what comes next. Only an end that it has reported already needs another read.
func (t *Transport) emptied() {
	if !t.HungUp() {
		t.flags &^= poller.Readable
	}
}

func (t *Transport) checkReceived(n int, errno unix.Errno) (int, error) {
	switch {
	case errno == unix.EAGAIN:
		t.flags &^= poller.Readable
		return 0, nil
	case errno != 0:
		t.flags |= atEnd
		return 0, errno
	case n == 0:
		t.flags |= atEnd
	}
	t.Received += int64(n)
	return n, nil
}

// Unsent is the ciphertext that the socket has not taken.
func (t *Transport) Unsent() int {
	if t.tls == nil {
		return 0
	}
	return len(t.tls.sealed)
}

// CanWrite says whether Write may send something, when that many bytes are queued for it.
func (t *Transport) CanWrite(queued int) bool {
	return t.Writable() && (t.Unsent() > 0 || queued > 0 && (t.tls == nil || t.secured()))
}

// Write makes one system call. It returns how many bytes of pieces it took, and how many the socket got, which
// differ under TLS. With more, a last partial packet waits for the next call or for Push.
func (t *Transport) Write(pieces [][]byte, more bool) (taken, sent int, err error) {
	defer clear(pieces)
	if t.tls != nil {
		return t.tls.write(pieces)
	}
	sent, err = t.send(pieces, more)
	return sent, sent, err
}

func (t *Transport) send(pieces [][]byte, more bool) (int, error) {
	n, errno := t.Shared.Calls.Send(t.FD(), pieces, more)
	return t.checkSent(n, errno, more)
}

// Sent takes the outcome of a send that was made for t in a batch.
func (t *Transport) Sent(n int, errno unix.Errno) (int, error) { return t.checkSent(n, errno, false) }

// SendFile is for plaintext only. If it sends nothing and t stays Writable, the file is too short.
func (t *Transport) SendFile(file int, offset int64, length int) (int, error) {
	n, errno := socket.SendFile(t.FD(), file, offset, length)
	if errno == unix.EINTR {
		return t.SendFile(file, offset, length)
	}
	return t.checkSent(n, errno, false)
}

// checkSent leaves t Writable after a short write. Only EAGAIN promises that the poller will report room.
func (t *Transport) checkSent(n int, errno unix.Errno, more bool) (int, error) {
	switch errno {
	case 0:
		t.flags &^= corked
		if more {
			t.flags |= corked
		}
		return n, nil
	case unix.EAGAIN:
		t.flags &^= poller.Writable
	case unix.EINTR:
	default:
		return 0, errno
	}
	return 0, nil
}

// Push sends a last partial packet that was held back for bytes that did not follow.
func (t *Transport) Push() {
	if t.Corked() {
		t.flags &^= corked
		socket.Push(t.FD())
	}
}

func (t *Transport) Corked() bool { return t.flags&corked != 0 }

func (t *Transport) OutputOpen() bool   { return t.output == outputOpen }
func (t *Transport) OutputEnding() bool { return t.output == outputEnding }
func (t *Transport) OutputEnded() bool  { return t.output == outputEnded }

// EndOutput notes that SayGoodbye and SendFIN are to follow what is queued.
func (t *Transport) EndOutput() { t.output = max(t.output, outputEnding) }

// SayGoodbye adds TLS's close_notify to Unsent, once.
func (t *Transport) SayGoodbye() {
	if t.secured() {
		_ = t.tls.conn.CloseWrite() // it fails only after a write has
	}
}

func (t *Transport) SendFIN() {
	socket.CloseWrite(t.FD())
	t.output = outputEnded
}

// DropOutput forgets what is Unsent, and all that comes later.
func (t *Transport) DropOutput() {
	t.output = outputEnded
	if t.tls != nil {
		t.tls.sealed = nil
	}
}

// Delivering reports whether the kernel still holds bytes of ours, and whether their number has changed since the last call.
func (t *Transport) Delivering() (delivering, progressed bool) {
	before := t.undelivered
	t.undelivered = int32(socket.Unacknowledged(t.FD()))
	return t.undelivered > 0, t.undelivered != before
}

// Close closes the socket, if there is one, and returns the memory of TLS.
func (t *Transport) Close(watcher *poller.Poller) {
	if t.fd >= 0 {
		// Closing is not enough for epoll while a child process still holds a copy of the descriptor.
		_ = watcher.Remove(t.FD()) // fails if it could not be added
		socket.Close(t.FD())
	}
	t.Attach(-1, 0)
	if t.tls != nil {
		t.tls.pool.Refund(int(t.tls.charged))
		t.tls.charged = 0
	}
}

// PeerIsGone tells a broken connection, whose input will end by itself, from a failure on our side.
// macOS gives EPROTOTYPE for a write that meets a socket as it is torn down.
func PeerIsGone(err error) bool {
	return errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.EPROTOTYPE)
}
