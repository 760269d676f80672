package reactor

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"syscall"
	"testing"
	"time"
)

func (s *testServer) awaitHellos(count int) {
	s.t.Helper()
	eventually(s.t, "refused connections to be kept for their hellos", func() bool {
		s.quotas.mu.Lock()
		defer s.quotas.mu.Unlock()
		return s.quotas.awaitedHellos == count
	})
}

// expectResetOfHello starts TLS on a connection that is still open, and wants RST for an answer.
func (a authority) expectResetOfHello(c *testClient) {
	c.t.Helper()
	if _, err := c.Write(nil); err != nil {
		c.t.Fatalf("before the hello: %v", err)
	}
	if err := tls.Client(c.Conn, a.clientConfig("node.test")).Handshake(); !errors.Is(err, syscall.ECONNRESET) {
		c.t.Fatalf("the handshake ended with %v, want a reset", err)
	}
}

func refusingAll(limits Limits, patience time.Duration) Config {
	limits.MaxConnectionsPerAddress = RefuseAll
	return Config{Limits: limits, helloPatience: patience}
}

func TestRefusedTLSClientIsResetOnlyAfterItsHello(t *testing.T) {
	authority := newAuthority(t)
	proxied := authority.secure(handle(echo))
	proxied.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	for name, meet := range map[string]func(*testing.T) (*testServer, *testClient, string){
		"address limit": func(t *testing.T) (*testServer, *testClient, string) {
			s := serve(t, refusingAll(Limits{}, time.Hour), authority.secure(handle(echo)))
			return s, s.connect(), "has reached its limit"
		},
		"address limit behind a proxy": func(t *testing.T) (*testServer, *testClient, string) {
			s := serve(t, refusingAll(Limits{}, time.Hour), proxied)
			c := s.connect()
			c.write([]byte("PROXY UNKNOWN\r\n"))
			return s, c, "has reached its limit"
		},
		"address rate": func(t *testing.T) (*testServer, *testClient, string) {
			s := serve(t, Config{Limits: Limits{MaxConnectionRatePerAddress: 1}, helloPatience: time.Hour}, authority.secure(handle(echo)))
			authority.connect(t, s.address).roundTrip("takes the second's turn")
			s.quotas.mu.Lock()
			s.quotas.addresses[netip.MustParseAddr("127.0.0.1")].rate.SetLimit(0.001)
			s.quotas.addresses[netip.MustParseAddr("127.0.0.1")].rate.Allow()
			s.quotas.mu.Unlock()
			return s, s.connect(), "connections a second"
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, c, cause := meet(t)
			s.awaitHellos(1)
			authority.expectResetOfHello(c)
			s.awaitLog(cause)
			s.awaitHellos(0)
		})
	}
	t.Run("a hello that came with the PROXY header", func(t *testing.T) {
		c := serve(t, refusingAll(Limits{}, time.Hour), proxied).connect()
		c.write([]byte("PROXY UNKNOWN\r\n\x16\x03\x01"))
		c.expectReset()
	})
}

func TestSilentRefusedClientsAreKeptWithinBounds(t *testing.T) {
	config := newAuthority(t).secure(handle(echo))
	// Its first bytes prove to the dialler that it had connected, and the rest is silence.
	config.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	connect := func(s *testServer) *testClient {
		c := s.connect()
		c.write([]byte("PROXY UNKNOWN\r\n"))
		return c
	}
	t.Run("in time", func(t *testing.T) {
		s := serve(t, refusingAll(Limits{}, 20*time.Millisecond), config)
		connect(s).expectReset()
		s.awaitHellos(0)
	})
	for name, bound := range map[string]struct {
		limits Limits
		kept   int
	}{
		"in number":                   {Limits{}, maxAwaitedHellos},
		"by the last free slot":       {Limits{MaxConnections: 3}, 2},
		"by the last free descriptor": {Limits{MaxDescriptors: loopDescriptors + portDescriptors + 3}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			oneLoop := refusingAll(bound.limits, time.Hour)
			oneLoop.Loops = 1
			s := serve(t, oneLoop, config)
			var kept []*testClient
			for len(kept) < bound.kept {
				kept = append(kept, connect(s))
				s.awaitHellos(len(kept))
			}
			connect(s).expectReset()
			for _, c := range kept {
				must(t, c.Close())
			}
			s.awaitHellos(0)
			s.awaitConnections(0)
		})
	}
}

func TestRefusedClientsDisplaceNobodyAndMeetNoOtherTimer(t *testing.T) {
	authority := newAuthority(t)
	config := authority.secure(handle(echo))
	config.LoginTimeout = time.Hour
	s := serve(t, Config{Limits: Limits{MaxConnectionsPerAddress: 1}, helloPatience: time.Hour}, config)
	served := authority.connect(t, s.address)
	served.roundTrip("before")
	refused := s.connect()
	s.awaitHellos(1)
	s.eachConn(func(c *Conn) {
		if c.refused() && c.watchdog.loginDeadline() != never {
			t.Error("a login timeout would close it, and not with a reset")
		}
	})
	s.SetLimits(Limits{MaxConnections: 1})
	served.roundTrip("after")
	must(t, served.Close())
	must(t, s.listener.Close(context.Background()))
	refused.expectReset()
	if dropped := s.counts().Dropped; dropped["address_limit"] != 1 || dropped["evicted"] != 0 {
		t.Errorf("dropped %v, want one for its address and no other", dropped)
	}
}

func TestDrainWaitsForTheHelloOfANewTLSClientOnly(t *testing.T) {
	for name, test := range map[string]struct {
		patience time.Duration
		want     phase
	}{"new": {time.Hour, hurrying}, "silent for long": {-1, closed}} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, Config{Loops: 1, helloPatience: test.patience}, newAuthority(t).secure(handle(echo)))
			c := s.silent()
			var got phase
			eventually(t, "the loop to have the connection", func() (found bool) {
				s.eachConn(func(conn *Conn) {
					conn.beginDrain()
					found, got = true, conn.phase
				})
				return found
			})
			if got != test.want {
				t.Errorf("the drain put it in phase %d, want %d", got, test.want)
			}
			must(t, s.listener.Close(context.Background()))
			c.expectReset()
		})
	}
}
