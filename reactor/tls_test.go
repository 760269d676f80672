package reactor

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headgate-kafka/headgate/reactor/internal/memory"
)

// authority is one self-signed certificate, good for both ends.
type authority struct {
	certificate tls.Certificate
	roots       *x509.CertPool
}

func newAuthority(t *testing.T) authority {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"node.test"},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	a := authority{tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, x509.NewCertPool()}
	a.roots.AddCert(leaf)
	return a
}

func (a authority) secure(config ListenerConfig) ListenerConfig {
	config.TLS = &tls.Config{Certificates: []tls.Certificate{a.certificate}, ClientCAs: a.roots, ClientAuth: tls.RequireAndVerifyClientCert}
	return config
}

func (a authority) clientConfig(serverName string) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{a.certificate}, RootCAs: a.roots, ServerName: serverName}
}

func (a authority) connect(t *testing.T, address string) *testClient {
	c := connect(t, address)
	c.Conn = tls.Client(c.Conn, a.clientConfig("node.test"))
	return c
}

// dribble writes one byte at a time.
type dribble struct{ net.Conn }

func (d dribble) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := d.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
	}
	return len(p), nil
}

func TestTLSCarriesFramesHoweverTheyAreCut(t *testing.T) {
	authority := newAuthority(t)
	// With the smallest turn, records stay behind in crypto/tls where the poller cannot see them.
	s := serve(t, Config{TurnBytes: memory.MinBufferBytes}, authority.secure(handle(echo)))
	var clients sync.WaitGroup
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		config := authority.clientConfig("node.test")
		config.MaxVersion = version
		whole, slow := s.connect(), s.connect()
		whole.Conn, slow.Conn = tls.Client(whole.Conn, config), tls.Client(dribble{slow.Conn}, config)
		clients.Go(func() { whole.exchange(1, 100, 1<<19) })
		clients.Go(func() { slow.exchange(2, 10, 500) })
	}
	clients.Wait()
}

func TestTLSPeerIsDescribedAndKeepsNoGoroutine(t *testing.T) {
	authority := newAuthority(t)
	config := authority.secure(handle(func(r *Request) {
		state := r.Peer().TLS()
		r.Reply([]byte(state.ServerName + " " + state.PeerCertificates[0].Subject.CommonName + " " + r.Peer().Remote().String()))
	}))
	config.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	s := serve(t, Config{}, config)
	c := s.connect()
	c.write([]byte("PROXY TCP4 192.0.2.1 192.0.2.2 1000 9092\r\n"))
	secured := tls.Client(c.Conn, authority.clientConfig("node.test"))
	c.Conn = secured
	c.send("who am I")
	c.expect("node.test test 192.0.2.1:1000")
	if running := s.handshakes.Used(); running != 0 {
		t.Errorf("%d handshake goroutines", running)
	}
	c.send("once more")
	must(t, secured.CloseWrite())
	c.expect("node.test test 192.0.2.1:1000")
	c.expectEnd()
}

func TestTLSMismatchesAreNamed(t *testing.T) {
	authority, stranger := newAuthority(t), newAuthority(t)
	s := serve(t, Config{}, authority.secure(handle(echo)))
	_, plain := s.listen(handle(echo))

	c := s.connect()
	c.send("plaintext")
	c.expectCut()
	s.awaitLog("plaintext to a TLS listener")

	config := authority.clientConfig("node.test")
	config.Certificates = []tls.Certificate{stranger.certificate}
	c = s.connect()
	if _, err := io.ReadAll(tls.Client(c.Conn, config)); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an untrusted client was told %v", err)
	}
	s.awaitLog("TLS handshake failed")
	if dropped := s.counts().Dropped["tls_handshake"]; dropped != 2 {
		t.Errorf("%d failed handshakes counted", dropped)
	}

	for address, want := range map[string]string{s.address: "unknown authority", plain: "answered in plaintext"} {
		if err := receive(t, s.dial(DialConfig{Address: address, TLS: stranger.clientConfig("")}, nil).closed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestHandshakesBeyondTheLimitWait(t *testing.T) {
	authority := newAuthority(t)
	s := serve(t, Config{MaxHandshakes: 1}, authority.secure(handle(echo)))
	stalled := s.connect()
	stalled.write([]byte{0x16, 3})
	s.awaitReceived(2)
	c, done := authority.connect(t, s.address), make(chan bool, 1)
	go func() { done <- c.exchange(1, 1, 10) }()
	eventually(t, "the second to wait", func() bool { return s.handshakes.Waiting() == 1 })
	if received := s.counts().BytesReceived; received != 2 {
		t.Errorf("%d bytes were read", received)
	}
	must(t, stalled.Close())
	receive(t, done)
}
