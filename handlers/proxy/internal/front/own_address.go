package front

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var interfaceAddresses = sync.OnceValue(func() (addresses []netip.Addr) {
	found, _ := net.InterfaceAddrs() // on failure only loopback is recognised
	for _, address := range found {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			addresses = append(addresses, prefix.Addr().Unmap())
		}
	}
	return addresses
})

// Reaches reports whether dialling an address would reach a socket of ours that
// is bound to the host and port. It resolves no name but localhost.
func Reaches(address, boundHost string, boundPort int) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil || port != strconv.Itoa(boundPort) {
		return false
	}
	if strings.EqualFold(host, boundHost) {
		return true
	}
	dialled, bound := literal(host), literal(boundHost)
	if boundHost == "" || bound.IsUnspecified() {
		return dialled.IsLoopback() || dialled.IsUnspecified() || slices.Contains(interfaceAddresses(), dialled)
	}
	return dialled.IsValid() && (dialled == bound || dialled.IsUnspecified() && bound.IsLoopback())
}

// Owns reports whether an address leads to one of this listener's ports.
func (f *Front) Owns(address netip.AddrPort) bool {
	f.mu.Lock()
	_, isBrokerPort := f.nodes[address.Port()]
	f.mu.Unlock()
	return (isBrokerPort || address.Port() == f.Bootstrap.Port()) &&
		Reaches(address.String(), f.Bootstrap.Addr().String(), int(address.Port()))
}

// IsLoopback reports whether only this machine can reach a socket on the host.
func IsLoopback(host string) bool { return literal(host).IsLoopback() }

func literal(host string) netip.Addr {
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	address, _ := netip.ParseAddr(host) // a name gives the invalid address
	return address.Unmap()
}
