//go:build linux

package bareloop

import (
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// An end is one of the two sockets of a relayed connection.
type end struct {
	open   bool
	peer   int
	unsent []byte // for this socket; while there is any, its peer is not read
}

type relay struct {
	loop
	upstream unix.SockaddrInet4
	ends     []end // by descriptor
}

// Relay copies bytes between each client and a connection of its own to upstream, with one read and one write. It
// returns only if it fails.
func Relay(address, upstream string) error {
	target, err := netip.ParseAddrPort(upstream)
	if err != nil {
		return err
	}
	r := &relay{upstream: unix.SockaddrInet4{Addr: target.Addr().As4(), Port: int(target.Port())}}
	return r.run(address, r.pair, func(descriptor int, events uint32) {
		if e := r.ends[descriptor]; e.open && !r.forward(descriptor, events) {
			_, _ = unix.Close(descriptor), unix.Close(e.peer)
			r.ends[descriptor], r.ends[e.peer] = end{}, end{}
		}
	})
}

// pair does not wait for the connection: until it is made, a write to it is refused as to a full socket.
func (r *relay) pair(client int) error {
	server, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.Connect(server, &r.upstream); err != nil && !errors.Is(err, unix.EINPROGRESS) {
		return err
	}
	for len(r.ends) <= max(client, server) {
		r.ends = append(r.ends, end{})
	}
	r.ends[client], r.ends[server] = end{open: true, peer: server}, end{open: true, peer: client}
	return errors.Join(unix.SetsockoptInt(server, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
		r.watch(unix.EPOLL_CTL_ADD, client, unix.EPOLLIN), r.watch(unix.EPOLL_CTL_ADD, server, unix.EPOLLIN))
}

// forward reports whether the connection stays open.
func (r *relay) forward(descriptor int, events uint32) bool {
	e := &r.ends[descriptor]
	if len(e.unsent) > 0 && !r.send(descriptor, e.unsent) {
		return false
	}
	if len(r.ends[e.peer].unsent) > 0 {
		return events&(unix.EPOLLERR|unix.EPOLLHUP) == 0
	}
	count, err := transfer(unix.SYS_READ, descriptor, r.input)
	if count <= 0 {
		return errors.Is(err, unix.EAGAIN)
	}
	return r.send(e.peer, r.input[:count])
}

func (r *relay) send(descriptor int, data []byte) bool {
	written, err := transfer(unix.SYS_WRITE, descriptor, data)
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		return false
	}
	e, rest := &r.ends[descriptor], data[max(written, 0):]
	if len(rest) == 0 && len(e.unsent) == 0 {
		return true
	}
	e.unsent = slices.Clone(rest)
	return r.rewatch(descriptor) && r.rewatch(e.peer)
}

func (r *relay) rewatch(descriptor int) bool {
	var events uint32
	e := r.ends[descriptor]
	if len(e.unsent) > 0 {
		events |= unix.EPOLLOUT
	}
	if len(r.ends[e.peer].unsent) == 0 {
		events |= unix.EPOLLIN
	}
	return r.watch(unix.EPOLL_CTL_MOD, descriptor, events) == nil
}
