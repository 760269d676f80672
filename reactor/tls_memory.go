package reactor

import "time"

// crypto/tls keeps a read buffer for each connection, which grows with the records that it sees and never shrinks.
// Setting the largest aside for everyone would admit a fifth of the idle connections that fit. So each is charged
// what it holds. While the pool is over its limit, no buffer may grow, and connections are drained to make room.

const (
	// A session holds its keys and ciphers, and for each byte of the peer's handshake a copy and a parsed form.
	// A test holds these two against the heap.
	sessionBytes    = 6 << 10
	handshakeFactor = 4
	// grownBufferBytes is the size from which a read buffer has room for any record.
	grownBufferBytes = 2*recordBytes + 2<<10
	// evictionPause is the least time between two rounds of eviction, each of which visits every connection.
	evictionPause = 100 * time.Millisecond
)

// charge tells the pool if the session has grown. Bytes beyond the read buffer that have
// given no plaintext belong to a handshake message, which is gathered in a second buffer.
func (t *tlsTransport) charge() {
	if held := t.fixedBytes + t.bufferBytes + 2*max(t.undelivered-t.bufferBytes, 0); held > t.charged {
		t.conn.loop.reactor.tlsMemory.charge(int(held - t.charged))
		t.charged = held
	}
}

// awaitTLSMemory reports whether c must stay unread, because reading could make its session grow.
func (c *Conn) awaitTLSMemory() bool {
	r, client := c.loop.reactor, c
	if r.tlsMemory.fits(0, tierArrived) {
		return false
	}
	if !c.accepted() {
		client = c.partner
	}
	leaving := client == nil || client.drain != drainNone || client.state >= stateClosing || c.hungUp
	if leaving || c.in.overdraws() || c.tls.established && c.tls.bufferBytes >= grownBufferBytes {
		return false
	}
	c.awaitMemory(r.tlsMemory, 0, tierArrived, false)
	if r.evicting.CompareAndSwap(false, true) {
		r.running.Go(r.makeTLSRoom)
	}
	return true
}

// makeTLSRoom runs for as long as connections wait for the TLS pool.
func (r *Reactor) makeTLSRoom() {
	pool := r.tlsMemory
	if r.tlsWarnings.Allow() {
		r.config.Logger.Warn("TLS connections have filled their share of memory, so the quietest are drained: raise the memory limit", "bytes", pool.limit)
	}
	for {
		// Some memory stays for now: that of connections with no client, and of those whose drain is slow.
		lingering := 0
		r.eachConn(func(c *Conn) {
			if !c.accepted() && c.partner == nil || c.drain != drainNone && c.loop.now-c.activeAt > time.Second {
				lingering += c.tlsBytes()
			}
		})
		r.evict(int(pool.limit/8*7)-lingering, (*Conn).tlsBytes)
		time.Sleep(evictionPause)
		r.evicting.Store(false)
		if pool.waiting.Load() == 0 || !r.evicting.CompareAndSwap(false, true) {
			return
		}
	}
}

// tlsBytes is what the TLS pool gets back when c and its partner close.
func (c *Conn) tlsBytes() (bytes int) {
	for _, end := range [...]*Conn{c, c.partner} {
		if end != nil && end.tls != nil && end.state != stateClosed {
			bytes += int(end.tls.charged)
		}
	}
	return bytes
}
