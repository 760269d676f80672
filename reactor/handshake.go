package reactor

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
)

// handshakeStackBytes, with what the goroutine has used by then, makes a stack of 16 KiB.
const handshakeStackBytes = 12 << 10

type handshakeState uint8

const (
	unstarted handshakeState = iota // until a client's first bytes, so that silence costs no goroutine
	computing                       // the goroutine has work, so the socket is not read
	listening                       // the goroutine waits for the peer
	inputEnded
)

// handshake is the driver of a connection during its TLS handshake. crypto/tls cannot resume a handshake that found
// no bytes, so it runs on a short-lived goroutine. The loop still does all the I/O, and hands over one read at a time.
type handshake struct {
	passive
	// Set by beginHandshake. The connection cannot move before it is serving.
	conn  *Conn
	loop  *Loop
	dial  *dial       // nil when accepted
	input chan []byte // one read; closed when no more will come
	run   func() error

	// The loop's own.
	state handshakeState
	fed   bool // the goroutine has had some bytes
}

func beginHandshake(c *Conn, config *tls.Config, d *dial) {
	h := &handshake{conn: c, loop: c.loop, dial: d, input: make(chan []byte, 1)}
	side := tls.Server
	if d != nil {
		side = tls.Client
	}
	c.driver, h.run = h, c.transport.StartTLS(side, config, (*courier)(h), &c.peer, &c.loop.reactor.tlsMemory.Pool)
	if d != nil {
		h.loop.reactor.handshakes.Charge(1)
		h.start()
	}
}

func (h *handshake) suspended() bool { return h.state == computing }

// reserve is called when the peer has sent something. Without a free slot, a client waits unread.
func (h *handshake) reserve() (refused memory.Claim) {
	if h.state != unstarted {
		return refused
	}
	slots := &h.loop.reactor.handshakes
	charged := slots.TryCharge(1, memory.Arrived)
	if !charged {
		return memory.Claim{Pool: slots, Size: 1}
	}
	h.start()
	return refused
}

func (h *handshake) start() {
	h.state = computing
	h.conn.goAndReturn(func() error {
		defer h.loop.reactor.handshakes.Refund(1)
		growStack()
		return h.run()
	}, h.finish)
}

// growStack gives a new goroutine the stack of a handshake in one step. Growing inside crypto/tls takes three, each with many frames to adjust.
//
//go:noinline
func growStack() {
	var room [handshakeStackBytes]byte
	runtime.KeepAlive(&room)
}

func (h *handshake) Receive(c *Conn, data []byte) int {
	switch {
	case h.state == unstarted:
		c.reading |= unshown // it came with the PROXY header
	case h.dial == nil && !h.fed && len(data) < 2:
	case h.dial == nil && !h.fed && !looksLikeTLS(data):
		c.drop(dropHandshake, (*Conn).Abort, errors.New("it sent plaintext to a TLS listener: turn TLS on in the client"))
	default:
		h.input <- bytes.Clone(data)
		h.fed, h.state = true, computing
		return len(data)
	}
	return 0
}

// courier is a handshake as its goroutine sees it.
type courier handshake

func (h *courier) Receive() ([]byte, error) {
	h.loop.Post(func() {
		if h.state == computing {
			h.state = listening
			h.conn.showAgain()
		}
	})
	if data, ok := <-h.input; ok {
		return data, nil
	}
	return nil, io.ErrUnexpectedEOF
}

func (h *courier) Send(records []byte) {
	h.loop.Post(func() {
		h.conn.transport.QueueSealed(records)
		h.conn.list(toFlush)
	})
}

func (h *handshake) Notify(c *Conn, event Event) {
	switch {
	case event == TimerFired && h.dial != nil:
		h.dial.Notify(c, event)
	case event == EndOfInput && (h.fed || h.dial != nil):
		h.endInput()
	case event == EndOfInput:
		c.Abort(nil) // a probe of the port
	}
}

func (h *handshake) endInput() {
	if h.state != inputEnded {
		h.state = inputEnded
		close(h.input)
	}
}

func (h *handshake) Closed(c *Conn, cause error) {
	h.endInput()
	if h.dial != nil {
		h.dial.Closed(c, cause)
	}
}

func (h *handshake) timeOut(c *Conn) {
	err := fmt.Errorf("the peer did not finish it in time: %w", os.ErrDeadlineExceeded)
	if h.dial == nil { // it may have waited for a slot, or for the CPU
		c.drop(dropHandshake, (*Conn).Reset, fmt.Errorf("TLS handshake failed: %w", err))
	} else {
		h.fail(err)
	}
}

func (h *handshake) fail(err error) {
	c := h.conn
	if h.dial == nil {
		c.drop(dropHandshake, (*Conn).Close, fmt.Errorf("TLS handshake failed: %w", err)) // The alert tells the client why.
		return
	}
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS || c.transport.Received == 0 && c.transport.AtEnd() {
		err = fmt.Errorf("the peer closed the connection or answered in plaintext: %w", err)
	}
	c.transmit()
	h.dial.fail(c, fmt.Errorf("TLS handshake failed: %w", err))
}

func (h *handshake) finish(err error) {
	c := h.conn
	switch {
	case c.phase >= closing:
		return
	case err != nil:
		h.fail(err)
		return
	}
	c.peer.tls = c.transport.FinishTLS()
	c.showAgain()
	if h.dial != nil {
		h.dial.succeed(c)
	} else {
		handOver(c)
	}
}
