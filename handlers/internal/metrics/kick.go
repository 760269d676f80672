package metrics

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/headgate-kafka/headgate/handlers/activity"
)

// Kick closes the connections that match, and returns how many that is.
func (m *Set) Kick(kick activity.Kick) (int, error) {
	if kick.Principal == nil && kick.ClientID == nil && kick.Address == nil {
		return 0, errors.New("name a principal, a client id or an address")
	}
	isAt := func(Peer) bool { return true }
	if kick.Address != nil {
		var err error
		if isAt, err = addressMatcher(*kick.Address); err != nil {
			return 0, err
		}
	}
	kicked := 0
	for _, c := range m.openConnections() {
		who := c.identity()
		if !isAt(c.peer) || kick.Principal != nil && *kick.Principal != who.Principal || kick.ClientID != nil && !isClientID(*kick.ClientID, who.ClientID) {
			continue
		}
		kicked++
		if !kick.DryRun {
			c.peer.Disconnect(nil)
		}
	}
	return kicked, nil
}

// isClientID takes a long id whole, or cut as a report shows it.
func isClientID(wanted, shown string) bool {
	return wanted == shown || mend(wanted[:min(len(wanted), MaxClientIDBytes)]) == shown
}

func addressMatcher(text string) (func(Peer) bool, error) {
	if host, err := netip.ParseAddr(text); err == nil {
		return func(peer Peer) bool { return hostOf(peer) == host.Unmap().WithZone("") }, nil
	}
	if network, err := netip.ParsePrefix(text); err == nil {
		if network.Masked().Addr().Is4In6() { // Peers are known by their plain IPv4 addresses.
			network = netip.PrefixFrom(network.Addr().Unmap(), network.Bits()-96)
		}
		return func(peer Peer) bool { return network.Contains(hostOf(peer)) }, nil
	}
	if end, err := netip.ParseAddrPort(text); err == nil {
		return func(peer Peer) bool {
			return hostOf(peer) == end.Addr().Unmap().WithZone("") && peer.Remote().Port() == end.Port()
		}, nil
	}
	return nil, fmt.Errorf("%.80q is not an IP address, a network such as 10.0.0.0/8, or an address and a port", text)
}
