package reactor

import (
	"io"

	"golang.org/x/sys/unix"
)

// maxCarryBytes is the largest part of a frame that is copied in front of the
// next read, which then brings the frames after it too. A larger frame is
// gathered in a buffer of its own.
const maxCarryBytes = 16 << 10

// receiveOnce takes one step: it returns the bytes read, or that memory is lacking.
func (c *Conn) receiveOnce(budget int) (n int, starved bool) {
	in, pool := &c.in, c.inputPool()
	switch {
	case c.tls != nil && c.awaitTLSMemory():
		return 0, true
	case c.tls != nil && c.tls.handshake != nil && !c.tls.handshake.started:
		return 0, !c.tls.handshake.tryStart()
	case in.unshown:
		c.showHeld()
		return 0, false
	case in.atEnd:
		in.ended = true
		c.dropHeld() // it can never be completed, and may be the overdraft
		c.notify(EndOfInput)
		return 0, false
	case in.held != nil && (max(in.want, in.end-in.start) > maxCarryBytes || !pool.fits(2*maxCarryBytes, tierSmall)):
		return c.gather(budget)
	case !pool.fits(minBufferBytes, tierArrived):
		c.awaitMemory(pool, minBufferBytes, tierArrived, false)
		return 0, true
	}
	if c.maySplice() {
		n = c.splice(min(uncopiedTurns*budget, pool.window()))
		return (n + uncopiedTurns - 1) / uncopiedTurns, false
	}
	window := min(budget, pool.window())
	if in.bulk || c.state == statePreparing {
		window = min(window, in.pass+minBufferBytes)
	}
	return c.receiveOnSlab(window), false
}

func (c *Conn) receiveOnSlab(window int) int {
	l, carried := c.loop, c.in.bytes()
	space := l.space(len(carried) + window)
	n := c.read(space[len(carried):])
	if n == 0 {
		return 0
	}
	data := space[:copy(space, carried)+n]
	l.slab.used += len(data)
	c.dropHeld()
	// A short read, such as the end of a large frame, says nothing about the next.
	c.in.bulk = c.in.bulk && (c.in.pass > 0 || n < window)
	if rest := c.show(data, l.slab.buffer); len(rest) > 0 && c.state < stateClosing {
		c.keep(rest)
	}
	return n
}

// show gives data to the protocol, or passes it on, and returns what is left.
func (c *Conn) show(data []byte, source *buffer) []byte {
	in := &c.in
	c.loop.receiving = source
	defer c.endLoans()
	for len(data) > 0 && c.state < stateClosing {
		if in.pass > 0 {
			data = data[c.passOn(data):]
			continue
		}
		if c.stopped() {
			in.unshown = true
			break
		}
		if len(data) < in.want {
			break
		}
		in.want = 0
		preparing := c.state == statePreparing
		consumed := c.protocol.Receive(c, data)
		data = data[consumed:]
		if in.pass > 0 {
			in.bulk = consumed+in.pass >= minSpliceBytes && c.canSplice()
		} else if consumed == 0 || in.want == 0 && !preparing {
			break // what follows a PROXY header is for the next protocol, which has not seen it
		}
	}
	return data
}

// read returns the bytes that it got. With none, c is either no longer readable or at its end.
func (c *Conn) read(p []byte) int {
	var n int
	var err error
	if c.tls != nil && c.tls.established {
		n, err = c.tls.decrypt(p)
	} else {
		n, err = c.readSocket(p)
	}
	if err != nil {
		c.endInput(err)
	}
	return n
}

func (c *Conn) endInput(err error) {
	if c.in.atEnd = true; err != io.EOF && c.cause == nil { //nolint:errorlint // our own value, never wrapped
		c.cause = err
	}
}

func (c *Conn) readSocket(p []byte) (int, error) {
	for c.readable {
		n, errno := c.loop.config.calls.receive(c.fd, p)
		if errno == unix.EINTR {
			continue
		}
		// A short read has emptied the socket, and the poller will report what
		// comes next. Only an end that it has reported already needs another read.
		if errno == 0 && n < len(p) {
			c.readable = c.hungUp
		}
		return c.countReceived(n, errno)
	}
	return 0, nil
}

func (c *Conn) countReceived(n int, errno unix.Errno) (int, error) {
	switch {
	case errno == unix.EAGAIN:
		c.readable = false
		return 0, nil
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	c.in.received += int64(n)
	c.activeAt = c.loop.now
	if c.accepted() {
		c.peer.listener.traffic(c.loop).received.Add(int64(n))
	}
	return n, nil
}
