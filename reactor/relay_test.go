package reactor

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// relay sends each frame on to its partner, as a proxy would.
type relay struct{}

func relayTo(upstream DialConfig) ListenerConfig {
	return ListenerConfig{NewProtocol: func(c *Conn) Protocol {
		c.Dial(upstream, relay{})
		return relay{}
	}}
}

func (relay) Receive(c *Conn, data []byte) int {
	end := 0
	for end+prefixBytes <= len(data) {
		if string(data[end:end+prefixBytes]) == "boom" {
			panic("a bug")
		}
		size, err := FrameSize(data[end:], 1<<30)
		if err != nil {
			c.Close(err)
			return 0
		}
		end += prefixBytes + size
	}
	consumed := min(end, len(data))
	c.partner.Forward(data[:consumed])
	c.Pass(end - consumed)
	return consumed
}

func (relay) Notify(c *Conn, event Event) {
	if event == EndOfInput && c.accepted() {
		c.partner.CloseWrite()
	} else if event == EndOfInput || event == Drain {
		c.Close(nil)
	}
}

func (relay) Closed(c *Conn, _ error) { c.partner.Close(nil) }

func TestRelayCarriesFramesOfAnySizeBothWays(t *testing.T) {
	authority := newAuthority(t)
	s := serve(t, Config{}, handle(echo))
	_, secured := s.listen(authority.secure(handle(echo)))
	_, plain := s.listen(relayTo(DialConfig{Address: s.address}))
	_, byName := s.listen(relayTo(DialConfig{Address: strings.Replace(s.address, "127.0.0.1", "localhost", 1)}))
	_, toTLS := s.listen(relayTo(DialConfig{Address: secured, TLS: authority.clientConfig("")}))
	_, fromTLS := s.listen(authority.secure(relayTo(DialConfig{Address: s.address})))
	var clients sync.WaitGroup
	for seed, c := range []*testClient{connect(t, plain), connect(t, plain), connect(t, byName), connect(t, toTLS), authority.connect(t, fromTLS)} {
		clients.Go(func() { c.exchange(uint64(seed), 100, 2<<20) })
	}
	clients.Wait()
}

func TestRelayPushesBackAndHoldsLittle(t *testing.T) {
	upstream := serve(t, Config{}, handle(echo))
	s := serve(t, Config{}, relayTo(DialConfig{Address: upstream.address}))
	peak := s.watchMemory()
	c, body := s.connect(), noise(1, 3<<20)
	written := c.flood(frames(body))
	s.connect().roundTrip("others are served")
	if got := peak(); got > int64(2*uncopiedTurns*s.config.TurnBytes) {
		t.Errorf("%d bytes held", got)
	}
	c.expect(slices.Repeat([]string{body}, written/(prefixBytes+len(body)))...)
}

func TestRelayDeliversWhatWasSentBeforeAHalfClose(t *testing.T) {
	s := serve(t, Config{}, handle(echo))
	_, address := s.listen(relayTo(DialConfig{Address: s.address}))
	c := connect(t, address)
	c.send("sent while dialling", "and closed")
	must(t, c.tcp.CloseWrite())
	c.expect("sent while dialling", "and closed")
	c.expectEnd()
}

func TestProtocolPanicCostsOnlyItsPair(t *testing.T) {
	s := serve(t, Config{Loops: 1}, handle(echo))
	_, address := s.listen(relayTo(DialConfig{Address: s.address}))
	bystander, c := connect(t, address), connect(t, address)
	c.roundTrip("fine")
	c.write([]byte("boom"))
	c.expectCut()
	bystander.roundTrip("unharmed")
	s.awaitConnections(1)
}

// recorder reports what happens to a dialled connection.
type recorder struct {
	events chan Event
	closed chan error
}

func (r recorder) Receive(_ *Conn, data []byte) int { return len(data) }
func (r recorder) Notify(_ *Conn, event Event)      { r.events <- event }
func (r recorder) Closed(_ *Conn, cause error)      { r.closed <- cause }

func (s *testServer) dial(config DialConfig, then func(*Conn)) recorder {
	r := recorder{make(chan Event, 16), make(chan error, 1)}
	s.Loop().Post(func() {
		if c := s.Loop().Dial(config, r); then != nil {
			then(c)
		}
	})
	return r
}

func listenRaw(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestFailedDialsNameTheAddressAndTheCause(t *testing.T) {
	s := serve(t, Config{}, handle(echo))
	dead, silent := listenRaw(t), listenRaw(t)
	must(t, dead.Close())
	err := receive(t, s.dial(DialConfig{Address: dead.Addr().String()}, nil).closed)
	if !errors.Is(err, syscall.ECONNREFUSED) || !strings.Contains(err.Error(), dead.Addr().String()) {
		t.Errorf("dead port: %v", err)
	}
	if err = receive(t, s.dial(DialConfig{Address: "no port"}, nil).closed); err == nil || !strings.Contains(err.Error(), "not host:port") {
		t.Errorf("bad address: %v", err)
	}
	config := DialConfig{Address: silent.Addr().String(), Timeout: 20 * time.Millisecond, TLS: newAuthority(t).clientConfig("")}
	if err = receive(t, s.dial(config, nil).closed); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("silent peer: %v", err)
	}
}

func TestCloseDuringADialStillDeliversTheOutput(t *testing.T) {
	s, listener := serve(t, Config{}, handle(echo)), listenRaw(t)
	text := noise(1, 8<<20)
	r := s.dial(DialConfig{Address: listener.Addr().String()}, func(c *Conn) {
		c.Write([]byte(text[:10]))
		c.WriteOwned([]byte(text[10:]))
		c.Close(nil)
	})
	conn, err := listener.Accept()
	must(t, err)
	got, err := io.ReadAll(conn)
	if must(t, errors.Join(err, conn.Close(), receive(t, r.closed))); string(got) != text {
		t.Fatalf("got %d bytes", len(got))
	}
}

func TestDialledConnectionReportsItsEvents(t *testing.T) {
	s, listener := serve(t, Config{}, handle(echo)), listenRaw(t)
	var dialled *Conn
	r := s.dial(DialConfig{Address: listener.Addr().String()}, func(c *Conn) {
		dialled = c
		c.Write([]byte("x"))
	})
	conn, err := listener.Accept()
	must(t, err)
	got := []Event{receive(t, r.events), receive(t, r.events)}
	s.Loop().Post(func() { dialled.SetTimer(time.Millisecond) })
	got = append(got, receive(t, r.events))
	must(t, conn.Close())
	if got = append(got, receive(t, r.events)); !slices.Equal(got, []Event{Connected, Flushed, TimerFired, EndOfInput}) {
		t.Fatalf("got %v", got)
	}
}

func TestFailedWriteIsNotMistakenForASentOne(t *testing.T) {
	s, listener := serve(t, Config{}, handle(echo)), listenRaw(t)
	var dialled *Conn
	r := s.dial(DialConfig{Address: listener.Addr().String()}, func(c *Conn) { dialled = c })
	conn, err := listener.Accept()
	must(t, err)
	receive(t, r.events)
	(&testClient{t: t, tcp: conn.(*net.TCPConn)}).reset()
	receive(t, r.events)
	accepts := make(chan bool)
	s.Loop().Post(func() {
		dialled.Write([]byte("lost"))
		dialled.Flush()
		accepts <- dialled.AcceptsOutput()
	})
	if receive(t, accepts) {
		t.Fatal("a broken connection accepts output")
	}
}
