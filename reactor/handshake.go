package reactor

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
)

// handshake is the Protocol of a connection during its TLS handshake.
// crypto/tls cannot resume a handshake that found no bytes, so it runs on a
// short-lived goroutine. The loop still does all the I/O: it hands over one
// read at a time, and pauses until the goroutine asks for the next.
type handshake struct {
	// Set by beginHandshake. The connection cannot move before it is serving.
	conn  *Conn
	loop  *Loop
	dial  *dial       // nil when accepted
	input chan []byte // one read; closed when no more will come

	// The loop's own.
	started, fed, inputClosed bool
}

func (c *Conn) beginHandshake(config *tls.Config, d *dial) {
	h := &handshake{conn: c, loop: c.loop, dial: d, input: make(chan []byte, 1)}
	c.protocol, c.tls = h, &tlsTransport{conn: c, handshake: h}
	if d == nil {
		c.tls.session = tls.Server(c.tls, config) // started by its first bytes, so that silence costs no goroutine
		return
	}
	c.tls.session = tls.Client(c.tls, config)
	c.loop.reactor.handshakes.charge(1)
	h.start()
}

// tryStart is called when a client has sent something. Without a free slot, it waits unread.
func (h *handshake) tryStart() bool {
	slots := h.loop.reactor.handshakes
	if !slots.tryCharge(1, tierArrived) {
		h.conn.awaitMemory(slots, 1, tierArrived, false)
		return false
	}
	h.start()
	return true
}

func (h *handshake) start() {
	c, session := h.conn, h.conn.tls.session
	h.started = true
	c.in.suspended = true
	onLoop := c.holdUntilCalled()
	go func() {
		var err error
		defer func() {
			if value := recover(); value != nil { // in a callback of the tls.Config
				err = h.loop.reactor.reportPanic(fmt.Sprint(value))
			}
			h.loop.reactor.handshakes.refund(1)
			onLoop(func() { h.finish(err) })
		}()
		err = session.Handshake()
	}()
}

func (h *handshake) Receive(c *Conn, data []byte) int {
	switch {
	case !h.started:
		c.in.unshown = true // it came with the PROXY header
	case h.dial == nil && !h.fed && len(data) < 2:
	case h.dial == nil && !h.fed && !looksLikeTLS(data):
		c.drop(dropHandshake, errors.New("it sent plaintext to a TLS listener: turn TLS on in the client"))
	default:
		h.input <- bytes.Clone(data)
		h.fed, c.in.suspended = true, true
		return len(data)
	}
	return 0
}

// receive is called by the goroutine when it needs more.
func (h *handshake) receive() ([]byte, error) {
	h.loop.Post(h.conn.unsuspend)
	if data, ok := <-h.input; ok {
		return data, nil
	}
	return nil, io.ErrUnexpectedEOF
}

// send is called by the goroutine.
func (h *handshake) send(records []byte) {
	records = bytes.Clone(records)
	h.loop.Post(func() { h.conn.tls.queueSealed(records) })
}

func (h *handshake) Notify(c *Conn, event Event) {
	switch {
	case event == TimerFired && h.dial != nil:
		h.dial.Notify(c, event)
	case event == EndOfInput && (h.fed || h.dial != nil):
		h.closeInput()
	case event == EndOfInput:
		c.Abort(nil) // a probe of the port
	}
}

func (h *handshake) closeInput() {
	if !h.inputClosed {
		h.inputClosed = true
		close(h.input)
	}
}

func (h *handshake) Closed(c *Conn, cause error) {
	if h.closeInput(); h.dial != nil {
		h.dial.Closed(c, cause)
	}
}

func (h *handshake) timeOut(c *Conn) {
	err := fmt.Errorf("the peer did not finish it in time: %w", os.ErrDeadlineExceeded)
	if h.dial == nil { // it may have waited for a slot, or for the CPU
		c.turnAway(dropHandshake, fmt.Errorf("TLS handshake failed: %w", err))
	} else {
		h.fail(err)
	}
}

func (h *handshake) fail(err error) {
	c := h.conn
	if h.dial == nil {
		c.countDrop(dropHandshake)
		c.Close(fmt.Errorf("TLS handshake failed: %w", err)) // not Abort: the alert tells the client why
		return
	}
	if _, notTLS := errors.AsType[tls.RecordHeaderError](err); notTLS || c.in.received == 0 && c.in.ended {
		err = fmt.Errorf("the peer closed the connection or answered in plaintext: %w", err)
	}
	c.transmit()
	h.dial.fail(c, fmt.Errorf("TLS handshake failed: %w", err))
}

func (h *handshake) finish(err error) {
	c := h.conn
	if c.state != statePreparing {
		return
	}
	if err != nil {
		h.fail(err)
		return
	}
	t := c.tls
	state := t.session.ConnectionState()
	c.peer.tls = &state
	// Records may have come with the handshake's last bytes, where the poller cannot see them.
	t.handshake, t.established, t.buffered = nil, true, true
	t.fixedBytes = sessionBytes + handshakeFactor*int32(c.in.received)
	t.charge()
	c.unsuspend()
	if h.dial != nil {
		h.dial.succeed(c)
	} else {
		c.serve()
	}
}
