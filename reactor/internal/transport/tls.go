package transport

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
)

const (
	// recordBytes is the plaintext of a full TLS record. Smaller pieces of output are joined up to it.
	recordBytes = 16 << 10
	// maxSealBytes is the ciphertext after which one write takes no further record. With its last, it fits a burst.
	maxSealBytes = maxBurstBytes - recordBytes - 1<<10
	// maxHeldBackBytes is more than crypto/tls can have read and not yet returned.
	maxHeldBackBytes = 64 << 10
	// grownBufferBytes is the size from which the read buffer of crypto/tls has room for any record.
	grownBufferBytes = 2*recordBytes + 2<<10
	// A session holds its keys and ciphers, and for each byte of the peer's handshake a copy and a parsed form.
	// A test holds these two against the heap.
	sessionBytes    = 6 << 10
	handshakeFactor = 4
)

// ErrTLS is in the error of a Read that crypto/tls has refused.
var ErrTLS = errors.New("TLS failed")

type tlsScratch struct {
	plain  [recordBytes]byte
	sealed [maxSealBytes + 2*recordBytes]byte
	piece  [1][]byte
}

// Courier carries a handshake's bytes between its goroutine, which calls these methods, and the loop. The loop
// meanwhile gets ciphertext from Read, and passes on what it is sent by QueueSealed.
type Courier interface {
	Receive() ([]byte, error)
	Send(records []byte)
}

// Ends are the addresses that the callbacks of a tls.Config see.
type Ends interface {
	Local() netip.AddrPort
	Remote() netip.AddrPort
}

// session is the net.Conn under a tls.Conn. After the handshake it runs on the loop and never blocks: a read that
// finds nothing returns a temporary error, which crypto/tls survives, and a write only appends, since a failed
// one would be final. Backpressure therefore applies before encryption.
type session struct {
	transport *Transport
	conn      *tls.Conn
	ends      Ends
	pool      *memory.Pool
	courier   Courier // nil once the handshake is done

	// The handshake goroutine's while it runs, then the loop's.
	unread      []byte // of the handshake's last read
	bufferBytes int32  // the most room that crypto/tls has offered a read

	// The loop's own.
	fixedBytes int32  // see sessionBytes
	undigested int32  // bytes read since the last plaintext
	charged    int32  // to the pool
	copyBytes  int32  // the size of the last copy that was made of sealed
	sealed     []byte // ciphertext that the socket has not taken
}

// StartTLS returns the handshake, to be run on a goroutine. The side is tls.Server or tls.Client.
func (t *Transport) StartTLS(side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config, courier Courier, ends Ends, pool *memory.Pool) func() error {
	t.tls = &session{transport: t, courier: courier, ends: ends, pool: pool}
	t.tls.conn = side(t.tls, config)
	return t.tls.conn.Handshake
}

// FinishTLS is called once the handshake has succeeded.
func (t *Transport) FinishTLS() *tls.ConnectionState {
	t.tls.courier, t.tls.fixedBytes = nil, sessionBytes+handshakeFactor*int32(t.Received)
	t.tls.charge()
	t.flags |= buffered // records may have come with the handshake's last bytes, where the poller cannot see them
	return new(t.tls.conn.ConnectionState())
}

func (t *Transport) secured() bool { return t.tls != nil && t.tls.courier == nil }

// TLSBytes is what crypto/tls holds, and MayGrow says whether a Read could add to that.
func (t *Transport) TLSBytes() int {
	if t.tls == nil {
		return 0
	}
	return int(t.tls.charged)
}

func (t *Transport) MayGrow() bool {
	return t.tls != nil && (t.tls.courier != nil || t.tls.bufferBytes < grownBufferBytes)
}

// charge tells the pool if the session has grown. Bytes beyond the read buffer that have
// given no plaintext belong to a handshake message, which is gathered in a second buffer.
func (s *session) charge() {
	if held := s.fixedBytes + s.bufferBytes + 2*max(s.undigested-s.bufferBytes, 0); held > s.charged {
		s.pool.Charge(int(held - s.charged))
		s.charged = held
	}
}

// QueueSealed adds ciphertext to Unsent.
func (t *Transport) QueueSealed(records []byte) {
	if !t.OutputEnded() {
		t.tls.sealed = append(t.tls.sealed, records...)
	}
}

type wouldBlockError struct{}

func (wouldBlockError) Error() string   { return "no bytes have arrived" }
func (wouldBlockError) Timeout() bool   { return true }
func (wouldBlockError) Temporary() bool { return true }

var errWouldBlock error = wouldBlockError{}

func (s *session) Read(p []byte) (n int, err error) {
	s.bufferBytes = max(s.bufferBytes, int32(len(p)))
	if s.unread == nil && s.courier != nil {
		s.unread, err = s.courier.Receive()
	}
	if s.unread != nil || err != nil {
		n = copy(p, s.unread)
		s.unread = s.unread[n:]
		if len(s.unread) == 0 {
			s.unread = nil
		}
		return n, err
	}
	n, err = s.transport.receive(p)
	s.undigested += int32(n)
	switch {
	case n > 0 || err != nil:
		return n, err
	case s.transport.AtEnd():
		return 0, io.EOF
	}
	return 0, errWouldBlock
}

func (s *session) Write(p []byte) (int, error) {
	if s.courier != nil {
		s.courier.Send(bytes.Clone(p))
	} else {
		s.transport.QueueSealed(p)
	}
	return len(p), nil
}

func (*session) Close() error                     { return nil }
func (*session) SetDeadline(time.Time) error      { return nil }
func (*session) SetReadDeadline(time.Time) error  { return nil }
func (*session) SetWriteDeadline(time.Time) error { return nil }
func (s *session) LocalAddr() net.Addr            { return net.TCPAddrFromAddrPort(s.ends.Local()) }
func (s *session) RemoteAddr() net.Addr           { return net.TCPAddrFromAddrPort(s.ends.Remote()) }

// decrypt fills p with plaintext, as far as whole records have arrived.
func (s *session) decrypt(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = s.conn.Read(p[n:])
		n += more
	}
	if n > 0 {
		s.undigested = 0
	}
	s.charge()
	t := s.transport
	if err == nil {
		t.flags |= buffered
		return n, nil
	}
	t.flags &^= buffered
	if err == errWouldBlock { //nolint:errorlint // our own value, on the path of every request
		return n, nil
	}
	t.flags |= atEnd
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return n, nil // frames have lengths, so a cut is noticed without close_notify
	case PeerIsGone(err):
		return n, err
	}
	return n, fmt.Errorf("%w: %w", ErrTLS, err)
}

// write sends the ciphertext that waits. If there is none, it first encrypts the front of pieces.
func (s *session) write(pieces net.Buffers) (taken, sent int, err error) {
	shared := s.transport.Shared
	if shared.scratch == nil {
		shared.scratch = new(tlsScratch)
	}
	scratch, fresh := shared.scratch, len(s.sealed) == 0
	if fresh {
		s.sealed = scratch.sealed[:0]
	}
	for fresh && len(pieces) > 0 && len(s.sealed) < maxSealBytes && err == nil {
		record := nextRecord(&pieces, scratch.plain[:])
		_, err = s.conn.Write(record)
		taken += len(record)
	}
	if err == nil {
		scratch.piece[0] = s.sealed
		sent, err = s.transport.send(scratch.piece[:], false)
		scratch.piece[0] = nil
	}
	s.sealed = s.sealed[sent:]
	if len(s.sealed) == 0 {
		s.sealed = nil
	} else if fresh || 2*len(s.sealed) < int(s.copyBytes) {
		// Off the scratch space, or out of a copy that is mostly sent: the pools count only the unsent part.
		s.sealed, s.copyBytes = bytes.Clone(s.sealed), int32(len(s.sealed))
	}
	return taken, sent, err
}

// nextRecord takes up to one record's worth from the front of pieces, copying only to join small ones.
func nextRecord(pieces *net.Buffers, joined []byte) []byte {
	first := (*pieces)[0]
	switch {
	case len(first) > recordBytes:
		(*pieces)[0] = first[recordBytes:]
		return first[:recordBytes]
	case len(first) == recordBytes || len(*pieces) == 1:
		*pieces = (*pieces)[1:]
		return first
	}
	n, _ := pieces.Read(joined) // its only error is the end
	return joined[:n]
}
