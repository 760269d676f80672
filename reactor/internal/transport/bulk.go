package transport

import (
	"golang.org/x/sys/unix"

	"github.com/headgate-kafka/headgate/reactor/internal/socket"
)

// A large frame arrives and leaves in many packets, and what it costs is
// mostly a wake-up for each of them, ours or the receiver's. So the kernel is
// asked to collect them, and they are sent on together.

const (
	// MinBulkBytes is where two calls of splice begin to cost less than copying in and out.
	MinBulkBytes = 32 << 10
	// maxBurstBytes limits what the kernel collects before it wakes us, and what one splice sends on. It fits two of the
	// largest packets that TCP builds. BBR holds a third back for a timer, which costs more than the calls that it saves.
	maxBurstBytes = 127 << 10
)

// Collecting says that the kernel reports no bytes until it has a burst of them.
func (t *Transport) Collecting() bool { return t.lowWater > 0 }

// Expect tells the kernel how many bytes are sure to follow, by the socket's low-water mark. That must never
// be left above what is missing. Lowering it also has the kernel report what is there already.
func (t *Transport) Expect(missing int) {
	if mark := t.markFor(missing); mark != int(t.lowWater) {
		t.lowWater = int32(mark)
		socket.SetLowWater(t.FD(), max(mark, 1))
	}
}

func (t *Transport) markFor(missing int) int {
	// Under TLS, part of what is missing may already be inside crypto/tls.
	if missing < MinBulkBytes || t.tls != nil || !socket.CanSetLowWater {
		return 0
	}
	return min(missing, maxBurstBytes)
}

// lookAhead follows a splice, whose short count may only mean that the pipe is full. It spares a read that would find
// nothing. It also leaves part of a burst to the kernel, to be reported once the rest has come, but only
// after a whole one: taking less may not have opened the sender's window.
func (t *Transport) lookAhead(moved, missing int) {
	switch unread := socket.Unread(t.FD()); {
	case unread == 0:
		t.emptied()
	case moved == maxBurstBytes && unread < t.markFor(missing):
		t.Expect(missing)
		t.emptied()
	}
}

// CanSplice says whether bytes can go from t to another without entering the process.
func (t *Transport) CanSplice(to *Transport) bool {
	return socket.CanSplice && t.tls == nil && to.tls == nil
}

// HasPipe reports whether there is a pipe for Splice, which is made on first use. Without one, bytes are copied.
func (s *Shared) HasPipe() bool {
	if s.pipe == nil {
		s.pipe, _ = socket.NewPipe(s.PipeBytes)
	}
	return s.pipe != nil
}

func (s *Shared) ClosePipe() {
	if s.pipe != nil {
		s.pipe.Close()
		s.pipe = nil
	}
}

// LeadWith puts a few bytes into the empty pipe, to go before those of the Splice that must follow. It takes all or none.
func (s *Shared) LeadWith(head []byte) (taken int) {
	if len(head) == 0 {
		return 0
	}
	return s.pipe.Put(head)
}

// Splice moves up to limit bytes, which are sure to come, through the loop's one pipe, behind those of LeadWith. The caller
// must take all that were not sent by EmptyPipe, so that a stalled peer pins no descriptors and no hidden memory.
func (t *Transport) Splice(to *Transport, head, limit int) (received, sent int, err error) {
	received, errno := t.Shared.pipe.Fill(t.FD(), min(limit, maxBurstBytes-head))
	if errno == unix.EINTR || errno == unix.EAGAIN && head > 0 { // The head alone may have filled a very small pipe.
		received = 0
	} else {
		received, err = t.checkReceived(received, errno)
	}
	if head+received == 0 {
		return 0, 0, err
	}
	if received > 0 {
		t.lookAhead(head+received, limit-received)
	}
	// No partial packet waits for more, nor does a head wait for bytes that have not arrived. BBR takes a packet that
	// leaves later as a measure of the path, not of an idle sender, and from then on paces every packet by a timer.
	sent, errno = t.Shared.pipe.Send(to.FD(), head+received)
	if errno != 0 {
		sent = 0 // the ordinary write will meet the same error
	}
	sent, _ = to.checkSent(sent, 0, sent < head+received) // after a short count, splice has told TCP to expect the rest
	return received, sent, err
}

// EmptyPipe reads exactly the bytes that Splice has left.
func (s *Shared) EmptyPipe(into []byte) error {
	err := s.pipe.Take(into)
	if err != nil {
		s.ClosePipe() // the next connection to use it must never get these bytes
	}
	return err
}
