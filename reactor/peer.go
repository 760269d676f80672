package reactor

import (
	"crypto/tls"
	"net/netip"
	"slices"
	"sync/atomic"
)

// Peer describes the other end of a connection, to any goroutine.
type Peer struct {
	// Set before a Session or Protocol sees the connection.
	remote   netip.AddrPort
	local    *localEnd // shared with the port, unless that is on every interface or behind a proxy; nil while dialling
	listener *Listener // nil when dialled
	tls      *tls.ConnectionState

	conn     *Conn                // for its loop only
	home     atomic.Pointer[Loop] // that has the connection, or is about to
	quota    *quota               // of its address, once that has admitted it; under the mutex of the quotas
	loggedIn atomic.Bool
	place    int32 // one more than its index in Listener.peers, under the same mutex; zero when it is not there
}

// localEnd is our end of a connection, as the socket has it and as the client knows it.
type localEnd struct {
	socket, dialled netip.AddrPort
}

func directEnd(address netip.AddrPort) *localEnd { return &localEnd{socket: address, dialled: address} }

// Remote is the peer's address. Behind a trusted proxy it is the client that the proxy named.
func (p *Peer) Remote() netip.AddrPort { return p.remote }

// Local is our end of the connection.
func (p *Peer) Local() netip.AddrPort {
	if p.local == nil {
		return netip.AddrPort{}
	}
	return p.local.socket
}

// Dialled is the address that the client connected to. Behind a trusted proxy it is
// the destination that the proxy named, and otherwise it is Local.
func (p *Peer) Dialled() netip.AddrPort {
	if p.local == nil {
		return netip.AddrPort{}
	}
	return p.local.dialled
}

// TLS describes the handshake. It is nil on a plaintext connection.
func (p *Peer) TLS() *tls.ConnectionState { return p.tls }

// MarkLoggedIn stops ListenerConfig.LoginTimeout from closing the connection.
func (p *Peer) MarkLoggedIn() { p.loggedIn.Store(true) }

// Disconnect closes the connection promptly, as Conn.Reset does: nothing more is read or sent, a Protocol gets
// Closed, and waiting requests are resumed with PeerClosed. It never blocks, and is harmless once the connection has closed.
func (p *Peer) Disconnect(cause error) {
	l := p.home.Load()
	if l == nil {
		return
	}
	posted := l.Post(func() {
		if p.home.Load() != l || p.conn.phase != closed && !l.has(p.conn) {
			p.Disconnect(cause) // it has left this loop, or has yet to arrive
		} else {
			p.conn.Reset(cause)
		}
	})
	if !posted && p.home.Load() != l {
		p.Disconnect(cause)
	}
}

func (p *Peer) countDrop(cause dropCause) {
	if p.listener != nil {
		p.listener.dropped[cause].Add(1)
	}
}

// Peers returns the connections that have been given a Session or a Protocol and have not closed.
func (l *Listener) Peers() []*Peer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.peers)
}

func (l *Listener) addPeer(p *Peer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.peers = append(l.peers, p)
	p.place = int32(len(l.peers))
}

func (l *Listener) removePeer(p *Peer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.place == 0 {
		return
	}
	last := len(l.peers) - 1
	l.peers[p.place-1], l.peers[last].place = l.peers[last], p.place
	l.peers = slices.Delete(l.peers, last, last+1)
}
