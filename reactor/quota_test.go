package reactor

import (
	"net/netip"
	"testing"
	"time"
)

// awaitAcceptorBlocked returns once an acceptor waits for a slot.
func (s *testServer) awaitAcceptorBlocked() {
	eventually(s.t, "a blocked acceptor", func() bool {
		s.quotas.mu.Lock()
		defer s.quotas.mu.Unlock()
		return s.quotas.changed != nil
	})
}

func TestConnectionsBeyondALimitWaitForASlot(t *testing.T) {
	for name, setLimit := range map[string]func(*testServer, int){
		"server":   func(s *testServer, limit int) { s.SetLimits(Limits{MaxConnections: limit}) },
		"listener": func(s *testServer, limit int) { s.listener.SetLimits(ListenerLimits{MaxConnections: limit}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, Config{}, handle(echo))
			setLimit(s, 1)
			first := s.connect()
			first.roundTrip("in")
			second, third := s.connect(), s.connect()
			second.send("second")
			third.send("third")
			s.awaitAcceptorBlocked()
			if accepted := s.counts().Accepted; accepted != 1 {
				t.Fatalf("%d accepted", accepted)
			}
			must(t, first.Close())
			second.expect("second")
			setLimit(s, 2)
			third.expect("third")
			if s.counts().AcceptorBlocked == 0 {
				t.Error("no blocked time was counted")
			}
		})
	}
}

func TestLoweringTheLimitDrainsTheQuietest(t *testing.T) {
	config, requests := parked(false)
	s := serve(t, Config{}, config)
	owed, quiet, busy := s.connect(), s.connect(), s.connect()
	owed.send("park")
	r := receive(t, requests)
	quiet.roundTrip("earlier")
	busy.roundTrip("perhaps in a turn that began earlier")
	busy.roundTrip("later")
	s.SetLimits(Limits{MaxConnections: 1})
	quiet.expectEnd()
	r.Reply([]byte("still answered"))
	owed.expect("still answered")
	owed.expectEnd()
	busy.roundTrip("kept")
}

func behindProxy(t *testing.T, limits Limits) (*testServer, func(client string) *testClient) {
	config := handle(echo)
	config.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	s := serve(t, Config{Limits: limits}, config)
	return s, func(client string) *testClient {
		c := s.connect()
		c.write(append([]byte("PROXY TCP4 "+client+" 192.0.2.99 1000 9092\r\n"), frames("hello")...))
		return c
	}
}

func TestAddressLimitsSeeTheTrueClient(t *testing.T) {
	s, from := behindProxy(t, Limits{MaxConnectionsPerAddress: 1, AddressOverrides: map[netip.Addr]int{
		netip.MustParseAddr("192.0.2.2"): 2, netip.MustParseAddr("::ffff:192.0.2.3"): 0,
	}})
	first := from("192.0.2.1")
	first.expect("hello")
	from("192.0.2.1").expectCut()
	s.awaitLog(`"peer":"192.0.2.1:1000"`)
	from("192.0.2.2").expect("hello")
	from("192.0.2.2").expect("hello")
	from("192.0.2.2").expectCut()
	from("192.0.2.3").expectCut()
	must(t, first.Close())
	s.awaitConnections(2)
	from("192.0.2.1").expect("hello")

	s.SetLimits(Limits{MaxConnectionsPerAddress: RefuseAll, AddressOverrides: map[netip.Addr]int{netip.MustParseAddr("192.0.2.4"): 1}})
	from("192.0.2.5").expectCut()
	from("192.0.2.4").expect("hello")
	if dropped := s.counts().Dropped["address_limit"]; dropped != 4 {
		t.Errorf("%d refusals counted", dropped)
	}
}

func TestAddressOverItsRateIsHeldAndClosed(t *testing.T) {
	s, from := behindProxy(t, Limits{MaxConnectionRatePerAddress: 5})
	eventually(t, "a refusal", func() bool {
		_, err := readFrame(from("192.0.2.1"))
		return err != nil
	})
	if stats := s.counts(); stats.Accepted <= 5 || stats.Dropped["address_rate"] != 1 {
		t.Errorf("got %+v", stats)
	}
	from("192.0.2.2").expect("hello")
	from("192.0.2.1").expect("hello") // the hold lasted until its next turn
}

func TestConnectionRateDelaysAndRefusesNobody(t *testing.T) {
	const perSecond, excess = 50, 10
	for name, setRate := range map[string]func(*testServer){
		"server":   func(s *testServer) { s.SetLimits(Limits{MaxConnectionRate: perSecond}) },
		"listener": func(s *testServer) { s.listener.SetLimits(ListenerLimits{MaxConnectionRate: perSecond}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, Config{}, handle(echo))
			began := time.Now()
			setRate(s)
			for range perSecond + excess {
				s.connect().roundTrip("admitted")
			}
			if took := time.Since(began); took < (excess-1)*time.Second/perSecond {
				t.Errorf("all were admitted within %v", took)
			}
		})
	}
}

func TestProxyHeaderIsDemandedOfTrustedSourcesOnly(t *testing.T) {
	s, _ := behindProxy(t, Limits{})
	c := s.connect()
	c.send("no header")
	c.expectCut()
	s.awaitLog("expects a PROXY protocol header")

	config := handle(echo)
	config.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	_, address := s.listen(config)
	connect(t, address).expectCut()
	s.awaitLog("only from its trusted proxies")
}

func TestIdleTimeoutSparesAConnectionThatIsOwedAReply(t *testing.T) {
	config, requests := parked(false)
	s := serve(t, Config{}, config)
	owed := s.connect()
	owed.send("park")
	r := receive(t, requests)
	s.SetLimits(Limits{IdleTimeout: 20 * time.Millisecond})
	s.connect().expectEnd()
	s.connect().expectEnd()
	r.Reply([]byte("late"))
	owed.expect("late")
	owed.expectEnd()
}

func TestLoginTimeoutSparesThoseWhoLoggedIn(t *testing.T) {
	var connections int // on the one loop
	s := serve(t, Config{Loops: 1}, ListenerConfig{LoginTimeout: 20 * time.Millisecond, NewSession: func(peer *Peer) Session {
		if connections++; connections == 1 {
			peer.MarkLoggedIn()
		}
		return statelessSession(echo)
	}})
	member := s.connect()
	member.roundTrip("logged in")
	s.connect().expectCut()
	s.awaitLog("did not log in")
	member.roundTrip("still here")
}

func TestOldConnectionIsDrained(t *testing.T) {
	config, requests := parked(false)
	config.MaxConnectionAge = 20 * time.Millisecond
	listener, err := serve(t, Config{}, handle(echo)).NewListener(config)
	must(t, err)
	port, err := listener.Bind("127.0.0.1:0")
	must(t, err)
	c := connect(t, port.Address().String())
	c.send("park") // before its age is counted
	listener.Start()
	r := receive(t, requests)
	eventually(t, "old age", func() bool { return listener.stats().Dropped["age"] == 1 })
	r.Reply([]byte("owed"))
	c.expect("owed")
	c.expectEnd()
}

func TestForgottenAddressesDoNotAccumulate(t *testing.T) {
	q, listener := newQuotas(), new(Listener)
	for i := range 10 * minAddressSweep {
		c := new(Conn)
		c.peer.listener, c.peer.remote = listener, netip.AddrPortFrom(netip.AddrFrom4([4]byte{198, 18, byte(i >> 8), byte(i)}), 1)
		_, err := q.admitAddress(&c.peer)
		must(t, err)
		q.release(&c.peer)
	}
	if len(q.addresses) > minAddressSweep {
		t.Fatalf("%d addresses are remembered", len(q.addresses))
	}
}
