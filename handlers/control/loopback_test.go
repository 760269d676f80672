package control

import (
	"net/netip"
	"testing"
)

func TestLoopbackMeansBothEnds(t *testing.T) {
	for ends, want := range map[[2]string]bool{
		{"127.0.0.1:1", "127.0.0.1:2"}: true,
		{"[::1]:1", "[::1]:2"}:         true,
		{"192.0.2.1:1", "127.0.0.1:2"}: false, // a balancer on this host, for a client elsewhere
		{"127.0.0.1:1", "192.0.2.1:2"}: false, // a balancer elsewhere, for a client on its own host
	} {
		if got := onLoopback(netip.MustParseAddrPort(ends[0]), netip.MustParseAddrPort(ends[1])); got != want {
			t.Errorf("from %s to %s: %v", ends[0], ends[1], got)
		}
	}
}
