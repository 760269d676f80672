package reactor

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net/netip"
	"syscall"
	"testing"
	"time"
)

// expectReset wants RST, with nothing before it.
func (c *testClient) expectReset() {
	c.t.Helper()
	if rest, err := io.ReadAll(c); !errors.Is(err, syscall.ECONNRESET) || len(rest) > 0 {
		c.t.Fatalf("got %.20q and error %v, want a reset", rest, err)
	}
}

// silent returns a client that has been accepted and has sent nothing, so that only our choice can cause a reset.
func (s *testServer) silent() *testClient {
	s.t.Helper()
	accepted, c := s.counts().Accepted, s.connect()
	eventually(s.t, "the connection to be accepted", func() bool { return s.counts().Accepted > accepted })
	return c
}

func TestUnansweredConnectionIsResetForAPassingReason(t *testing.T) {
	authority := newAuthority(t)
	stop := func(s *testServer) { must(s.t, s.listener.Close(context.Background())) }
	proxied := handle(echo)
	proxied.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	for name, meet := range map[string]func(*testing.T) *testClient{
		"address limit": func(t *testing.T) *testClient {
			s := serve(t, Config{}, proxied)
			s.SetLimits(Limits{MaxConnectionsPerAddress: RefuseAll})
			c := s.connect()
			c.write([]byte("PROXY UNKNOWN\r\n"))
			return c
		},
		"address rate": func(t *testing.T) *testClient {
			s := serve(t, Config{Limits: Limits{MaxConnectionRatePerAddress: 1}}, handle(echo))
			s.connect().roundTrip("takes the second's turn")
			s.quotas.mu.Lock()
			s.quotas.addresses[netip.MustParseAddr("127.0.0.1")].rate.SetLimit(0.001)
			s.quotas.addresses[netip.MustParseAddr("127.0.0.1")].rate.Allow()
			s.quotas.mu.Unlock()
			return s.connect()
		},
		"lowered limit": func(t *testing.T) *testClient {
			s := serve(t, Config{Loops: 1}, handle(echo))
			c, busy := s.silent(), s.connect()
			busy.roundTrip("perhaps in the same turn")
			busy.roundTrip("later")
			s.SetLimits(Limits{MaxConnections: 1})
			return c
		},
		"age": func(t *testing.T) *testClient {
			config := proxied
			config.MaxConnectionAge = time.Millisecond
			c := serve(t, Config{}, config).connect()
			c.write([]byte("PROXY UNKNOWN\r\n"))
			return c
		},
		"stop": func(t *testing.T) *testClient {
			s := serve(t, Config{}, handle(echo))
			defer stop(s)
			return s.silent()
		},
		"stop after a greeting": func(t *testing.T) *testClient {
			s := serve(t, Config{}, handle(func(r *Request) {
				r.MarkGreeting()
				echo(r)
			}))
			defer stop(s)
			c := s.connect()
			c.roundTrip("which versions?")
			return c
		},
		"stop while waiting for a slot": func(t *testing.T) *testClient {
			s := serve(t, Config{Limits: Limits{MaxConnections: 1}}, handle(echo))
			defer stop(s)
			s.silent()
			defer s.awaitAcceptorBlocked()
			return s.connect()
		},
		"stop before the PROXY header": func(t *testing.T) *testClient {
			s := serve(t, Config{}, proxied)
			defer stop(s)
			return s.silent()
		},
		"stop within the PROXY header": func(t *testing.T) *testClient {
			s := serve(t, Config{}, proxied)
			defer stop(s)
			c := s.connect()
			c.write([]byte("PROXY TC"))
			s.awaitReceived(8)
			return c
		},
		"stop after the TLS handshake": func(t *testing.T) *testClient {
			s := serve(t, Config{}, authority.secure(handle(echo)))
			defer stop(s)
			c := authority.connect(t, s.address)
			must(t, c.Conn.(*tls.Conn).Handshake())
			return c
		},
		"stop cut short": func(t *testing.T) *testClient {
			config, requests := parked(false)
			s := serve(t, Config{}, config)
			c := s.connect()
			c.send("park")
			defer receive(t, requests).NoReply()
			ctx, cancel := context.WithCancel(context.Background())
			cancel()
			_ = s.listener.Close(ctx)
			return c
		},
	} {
		t.Run(name, func(t *testing.T) { meet(t).expectReset() })
	}
}

func TestClientsOwnFaultEndsWithoutAReset(t *testing.T) {
	s := serve(t, Config{}, handle(func(r *Request) { r.Close(errors.New("not logged in")) }))
	for _, sent := range [][]byte{frames("request"), []byte("GET / HTTP/1.1\r\n")} {
		c := s.connect()
		c.write(sent)
		c.expectEnd()
	}
}

func TestRequestsThatExpectNoReplyTakeEffectBeforeTheReset(t *testing.T) {
	handled := make(chan string, 2)
	config := handle(func(r *Request) {
		handled <- string(r.Frame())
		r.NoReply()
	})
	config.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	s := serve(t, Config{Loops: 1}, config)
	c := s.silent()
	eventually(t, "the loop to have the connection", func() (found bool) {
		s.eachConn(func(conn *Conn) { // the loop has read nothing when the drain begins
			found = true
			_, _ = c.Write(append([]byte("PROXY UNKNOWN\r\n"), frames("first", "second")...))
			conn.beginDrain()
		})
		return found
	})
	c.expectReset()
	if first, second := receive(t, handled), receive(t, handled); first != "first" || second != "second" {
		t.Errorf("handled %q and %q", first, second)
	}
}

// pausing is a Protocol that consumes one byte and pauses.
type pausing struct{ recorder }

func (pausing) Receive(c *Conn, _ []byte) int {
	c.Pause()
	return 1
}

func servePausing(t *testing.T, secure func(ListenerConfig) ListenerConfig) (*testServer, recorder) {
	r := recorder{make(chan Event, 16), make(chan error, 1)}
	return serve(t, Config{}, secure(ListenerConfig{NewProtocol: func(*Conn) Protocol { return pausing{r} }})), r
}

func plaintext(config ListenerConfig) ListenerConfig { return config }

func TestResetSendsNoCloseNotify(t *testing.T) {
	authority := newAuthority(t)
	s, r := servePausing(t, authority.secure)
	c := authority.connect(t, s.address)
	must(t, c.Conn.(*tls.Conn).Handshake())
	eventually(t, "the handshake's end", func() bool { return len(s.listener.Peers()) == 1 })
	cause := errors.New("its broker is down")
	s.eachConn(func(c *Conn) { c.Reset(cause) })
	c.expectReset()
	if got := receive(t, r.closed); !errors.Is(got, cause) {
		t.Errorf("closed with %v", got)
	}
}

func TestPausedConnectionIsToldOnceThatItsPeerHasGone(t *testing.T) {
	for name, leave := range map[string]func(*testClient){"FIN": func(c *testClient) { _ = c.Close() }, "RST": (*testClient).reset} {
		t.Run(name, func(t *testing.T) {
			s, r := servePausing(t, plaintext)
			c := s.connect()
			c.write([]byte("ab"))
			s.awaitReceived(2)
			leave(c)
			if event := receive(t, r.events); event != HungUp {
				t.Fatalf("got event %d", event)
			}
			eventually(t, "the end of the input", func() bool {
				s.eachConn((*Conn).Resume)
				return len(r.events) > 0
			})
			if event := receive(t, r.events); event != EndOfInput {
				t.Errorf("got event %d", event)
			}
			s.eachConn(func(c *Conn) { c.Close(nil) })
		})
	}
}

func TestDisconnectEndsAParkedRequestAndIsLogged(t *testing.T) {
	waiting, reasons := make(chan bool), make(chan WakeReason, 1)
	s := serve(t, Config{}, handle(func(r *Request) {
		r.Wait(0, func(r *Request, reason WakeReason) {
			reasons <- reason
			r.NoReply()
		})
		waiting <- true
	}))
	c := s.connect()
	c.send("poll", "never handled")
	receive(t, waiting)
	peer := s.listener.Peers()[0]
	peer.Disconnect(errors.New("its user was removed"))
	c.expectCut()
	if reason := receive(t, reasons); reason != PeerClosed {
		t.Errorf("woken for reason %d", reason)
	}
	s.awaitLog("its user was removed")
	s.awaitConnections(0)
	if left := s.listener.Peers(); len(left) != 0 {
		t.Errorf("%d peers are left", len(left))
	}
	must(t, s.Shutdown(context.Background()))
	peer.Disconnect(nil)
}

func TestPeersAndDisconnectMissNoConnectionThatMoves(t *testing.T) {
	s := serve(t, Config{}, handle(echo))
	var clients []*testClient
	for range 64 {
		clients = append(clients, s.connect())
		clients[len(clients)-1].roundTrip("served")
	}
	for round := range 32 {
		must(t, s.SetLoops(1+round%2*7))
		peers := s.listener.Peers()
		if len(peers) != 64-2*round {
			t.Fatalf("%d peers in round %d", len(peers), round)
		}
		peers[0].Disconnect(nil)
		peers[len(peers)/2].Disconnect(nil)
		s.awaitConnections(len(peers) - 2)
	}
	for _, c := range clients {
		c.expectReset()
	}
}

func TestPausedConnectionIsToldAtOnceThatItsListenerCloses(t *testing.T) {
	s, r := servePausing(t, plaintext)
	s.connect().write([]byte("ab"))
	s.awaitReceived(2)
	closed := make(chan error)
	go func() { closed <- s.listener.Close(context.Background()) }()
	if event := receive(t, r.events); event != ListenerClosing {
		t.Errorf("got event %d", event)
	}
	s.eachConn(func(c *Conn) {
		c.beginDrain()
		c.Abort(nil)
	})
	must(t, receive(t, closed))
	if len(r.events) > 0 {
		t.Errorf("got event %d as well", <-r.events)
	}
}
