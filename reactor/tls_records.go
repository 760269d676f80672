package reactor

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const (
	// recordBytes is the plaintext of a full TLS record. Smaller pieces of output are joined up to it.
	recordBytes = 16 << 10
	// maxSealBytes limits the plaintext that is encrypted for one write.
	maxSealBytes = 64 << 10
)

// tlsScratch is shared by a loop's connections, so that an idle one holds neither buffer.
type tlsScratch struct {
	plain  [recordBytes]byte
	sealed [maxSealBytes + 2*recordBytes]byte
}

// tlsTransport is the net.Conn under a tls.Conn. After the handshake it runs
// on the loop and never blocks: a read that finds nothing returns a temporary
// error, which crypto/tls survives, and a write only appends, since a failed
// one would be final. Backpressure therefore applies before encryption.
type tlsTransport struct {
	conn    *Conn
	session *tls.Conn

	// The handshake goroutine's while it runs, then the loop's.
	handshake   *handshake
	bufferBytes int32  // the most room that crypto/tls has offered a read
	unread      []byte // of the handshake's last read

	// The loop's own.
	sealed      []byte // ciphertext that the socket has not taken
	fixedBytes  int32  // see sessionBytes
	undelivered int32  // bytes read since the last plaintext
	charged     int32  // to the TLS pool
	established bool
	buffered    bool // crypto/tls may hold records, though the socket is empty
	saidGoodbye bool
}

type wouldBlockError struct{}

func (wouldBlockError) Error() string   { return "no bytes have arrived" }
func (wouldBlockError) Timeout() bool   { return true }
func (wouldBlockError) Temporary() bool { return true }

var errWouldBlock error = wouldBlockError{}

func (t *tlsTransport) Read(p []byte) (n int, err error) {
	t.bufferBytes = max(t.bufferBytes, int32(len(p)))
	if len(t.unread) == 0 && t.handshake != nil {
		if t.unread, err = t.handshake.receive(); err != nil {
			return 0, err
		}
	}
	if len(t.unread) > 0 {
		n = copy(p, t.unread)
		if t.unread = t.unread[n:]; len(t.unread) == 0 {
			t.unread = nil
		}
		return n, nil
	}
	n, err = t.conn.readSocket(p)
	t.undelivered += int32(n)
	if n == 0 && err == nil {
		err = errWouldBlock
	}
	return n, err
}

func (t *tlsTransport) Write(p []byte) (int, error) {
	if t.handshake != nil {
		t.handshake.send(p)
	} else {
		t.queueSealed(p)
	}
	return len(p), nil
}

func (t *tlsTransport) queueSealed(records []byte) {
	if !t.conn.out.finished {
		if t.sealed == nil {
			t.conn.wakeOutput() // crypto/tls wrote by itself, not into the scratch space
		}
		t.sealed = append(t.sealed, records...)
	}
}

func (*tlsTransport) Close() error                     { return nil }
func (*tlsTransport) SetDeadline(time.Time) error      { return nil }
func (*tlsTransport) SetReadDeadline(time.Time) error  { return nil }
func (*tlsTransport) SetWriteDeadline(time.Time) error { return nil }
func (t *tlsTransport) LocalAddr() net.Addr            { return net.TCPAddrFromAddrPort(t.conn.peer.Local()) }
func (t *tlsTransport) RemoteAddr() net.Addr           { return net.TCPAddrFromAddrPort(t.conn.peer.remote) }

// decrypt fills p with plaintext, as far as whole records have arrived.
func (t *tlsTransport) decrypt(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = t.session.Read(p[n:])
		n += more
	}
	t.buffered = err == nil
	if n > 0 {
		t.undelivered = 0
	}
	t.charge()
	switch {
	case err == nil || err == errWouldBlock: //nolint:errorlint // our own value, on the path of every request
		return n, nil
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return n, io.EOF // frames have lengths, so a cut is noticed without close_notify
	case peerIsGone(err):
		return n, err
	}
	err = fmt.Errorf("TLS failed: %w", err)
	t.conn.logClosing(err)
	return n, err
}

// sendOnce writes the ciphertext that waits, or encrypts more and writes that.
func (t *tlsTransport) sendOnce() (n int, progressed bool) {
	c := t.conn
	fresh := len(t.sealed) == 0
	if fresh && !t.seal() {
		return 0, false
	}
	pieces := append(c.loop.pieces[:0], t.sealed)
	n = c.writeSocket(pieces, false)
	clear(pieces)
	if t.sealed = t.sealed[n:]; len(t.sealed) == 0 {
		t.sealed = nil
	} else if fresh {
		t.sealed = bytes.Clone(t.sealed) // off the scratch space
	}
	return n, true
}

// seal encrypts the front of the output queue into the loop's scratch space.
func (t *tlsTransport) seal() bool {
	c, l := t.conn, t.conn.loop
	if !t.established {
		return false
	}
	if l.tlsScratch == nil {
		l.tlsScratch = new(tlsScratch)
	}
	t.sealed = l.tlsScratch.sealed[:0]
	for c.out.unsent > 0 && len(t.sealed) < maxSealBytes {
		plain := t.nextPlaintext()
		if len(plain) == 0 {
			c.prepareRegion(c.out.pending()[0].region)
			break
		}
		if _, err := t.session.Write(plain); err != nil {
			c.breakOutput(err)
			break
		}
		c.take(len(plain))
	}
	if len(t.sealed) == 0 {
		t.sealed = nil
	}
	return t.sealed != nil
}

// nextPlaintext returns up to one record's worth from the front of the queue, copying only to join small pieces.
func (t *tlsTransport) nextPlaintext() []byte {
	pending := t.conn.out.pending()
	if first := pending[0].data; len(first) >= recordBytes || len(pending) == 1 {
		return first[:min(len(first), recordBytes)]
	}
	plain, n := t.conn.loop.tlsScratch.plain[:], 0
	for i := 0; i < len(pending) && n < len(plain); i++ {
		if n += copy(plain[n:], pending[i].data); pending[i].region != nil && pending[i].region.length > 0 {
			break
		}
	}
	return plain[:n]
}

// sayGoodbye queues close_notify, and reports whether it did so now.
func (t *tlsTransport) sayGoodbye() bool {
	if !t.established || t.saidGoodbye {
		return false
	}
	t.saidGoodbye = true
	return t.session.CloseWrite() == nil
}
