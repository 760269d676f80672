package reactor

import (
	"fmt"
	"net/netip"
	"testing"
)

func TestPeerKnowsBothTheAddressDialledAndOurOwn(t *testing.T) {
	config := handle(func(r *Request) { r.Reply(fmt.Append(nil, r.Peer().Dialled(), r.Peer().Local())) })
	config.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	s := serve(t, Config{}, config)
	for header, dialled := range map[string]string{"TCP4 192.0.2.1 192.0.2.2 1000 443": "192.0.2.2:443", "UNKNOWN": s.address} {
		c := s.connect()
		c.write([]byte("PROXY " + header + "\r\n"))
		c.send("where am I")
		c.expect(dialled + " " + s.address)
	}
}
