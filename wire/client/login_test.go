package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/internal/mockbroker"
)

func startFake(t *testing.T, options ...kfake.Opt) string {
	t.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(1, "t"))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0]
}

func credentials(t testing.TB, mechanism, password string) *Credentials {
	t.Helper()
	c, err := NewCredentials(mechanism, "alice", password)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// certificates borrows the standard library's test certificate for 127.0.0.1.
func certificates() (server, client *tls.Config) {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	roots := x509.NewCertPool()
	roots.AddCert(lender.Certificate())
	return &tls.Config{Certificates: lender.TLS.Certificates, MinVersion: tls.VersionTLS12},
		&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}

func TestLoginOverTLS(t *testing.T) {
	server, trusting := certificates()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			address := startFake(t, kfake.TLS(server), kfake.EnableSASL(), kfake.Superuser(mechanism, "alice", "pass word"))
			c := connect(t, Config{ConnConfig: ConnConfig{TLS: trusting, Credentials: credentials(t, mechanism, "pass word")}}, address)
			expectLeaders(t, 0)(c.Topic(patient(t), "t"))
		})
	}
}

func TestMismatchedSecurityIsNamed(t *testing.T) {
	server, _ := certificates()
	secure, guarded := startFake(t, kfake.TLS(server)), startFake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "alice", "secret"))
	for want, c := range map[string]*Client{
		"TLS":         connect(t, Config{}, secure),
		"certificate": connect(t, Config{ConnConfig: ConnConfig{TLS: &tls.Config{MinVersion: tls.VersionTLS12}}}, secure),
		"SASL":        connect(t, Config{}, guarded),
	} {
		_, err := c.Topic(patient(t), "t")
		expectError(t, err, ErrDisconnected, want)
		// A certificate is refused before the versions are asked for, and a missing login shows after them.
		if errors.Is(err, ErrNegotiation) != (want == "TLS") {
			t.Errorf("%s: ErrNegotiation is wrongly present or absent in %v", want, err)
		}
	}
}

func TestRefusedLoginIsFinalAndSaysWhy(t *testing.T) {
	brokers, c := start(t, ConnConfig{Credentials: credentials(t, "PLAIN", "hunter2")})
	f := c.Send(AnyNode, numbered(1))
	brokers.Next().Reply(&kmsg.SASLHandshakeResponse{ErrorCode: int16(wire.UnsupportedSASLMechanism), SupportedMechanisms: []string{"GSSAPI"}})
	expectFailure(t, f, ErrLogin, "offers only GSSAPI")

	f = c.Send(AnyNode, numbered(2))
	brokers.Next().Reply(&kmsg.SASLHandshakeResponse{})
	brokers.Next().Reply(&kmsg.SASLAuthenticateResponse{ErrorCode: int16(wire.SASLAuthenticationFailed), ErrorMessage: new("no such user")})
	expectFailure(t, f, ErrLogin, `"alice" with PLAIN: no such user`)
	if _, err := f.Result(); Retriable(err) || strings.Contains(fmt.Sprintf("%v %+v %#v", err, c.cluster.config, c.cluster.config.Credentials), "hunter2") {
		t.Errorf("%v is retriable, or the password can be printed", err)
	}
}

func acceptLogin(t *testing.T, brokers *mockbroker.Cluster, lifetime time.Duration) {
	t.Helper()
	handshake := brokers.Next()
	if handshake.Header.Key != wire.SASLHandshake {
		t.Fatalf("%v came where a login was due", handshake.Header.Key)
	}
	handshake.Reply(&kmsg.SASLHandshakeResponse{})
	token := brokers.Next()
	if got := string(token.Body.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes); got != "\x00alice\x00secret" {
		t.Fatalf("the token is %q", got)
	}
	token.Reply(&kmsg.SASLAuthenticateResponse{SessionLifetimeMillis: lifetime.Milliseconds()})
}

func TestSessionIsRenewedBetweenRequests(t *testing.T) {
	brokers, c := start(t, ConnConfig{Credentials: credentials(t, "PLAIN", "secret")})
	first := c.Send(AnyNode, numbered(1))
	acceptLogin(t, brokers, 10*time.Millisecond)
	inFlight := expectNumber(t, brokers, 1)
	brokers.ExpectNone() // the session ends meanwhile
	second := c.Send(AnyNode, numbered(2))
	brokers.ExpectNone()
	echo(inFlight)
	acceptLogin(t, brokers, time.Hour)
	echo(expectNumber(t, brokers, 2))
	expectEcho(t, first, 1)
	expectEcho(t, second, 2)
	if accepted := brokers.Accepted(0); accepted != 1 {
		t.Errorf("the broker was dialled %d times", accepted)
	}
}

func TestARenewalFallsDueBeforeTheSessionEnds(t *testing.T) {
	login := Login{lifetime: 100 * time.Second}
	for range 1000 {
		if after := login.RenewAfter(); after < 85*time.Second || after > 95*time.Second {
			t.Fatalf("a session of %v is renewed after %v", login.lifetime, after)
		}
	}
}

func loginResponse(response kmsg.Response) []byte {
	response.SetVersion(loginVersion)
	return wire.AppendResponse(nil, loginCorrelationID, response)
}

// beginScram returns a login that awaits the server's first message, and its nonce.
func beginScram(t testing.TB) (*Login, string) {
	login, _ := credentials(t, "SCRAM-SHA-256", "secret").NewLogin("test")
	frame, err := login.Step(loginResponse(&kmsg.SASLHandshakeResponse{}))
	_, nonce, found := strings.Cut(string(frame), ",r=")
	if err != nil || !found || !login.Slow() {
		t.Fatalf("the first token is %q, %v", frame, err)
	}
	return login, nonce
}

func challenge(text string) []byte {
	return loginResponse(&kmsg.SASLAuthenticateResponse{SASLAuthBytes: []byte(text)})
}

func TestScramDistrustsTheBroker(t *testing.T) {
	login, nonce := beginScram(t)
	_, err := login.Step(challenge("r=" + nonce + "x,s=c2FsdA==,i=2000000000"))
	expectError(t, err, ErrLogin, "iterations")

	login, nonce = beginScram(t)
	if _, err := login.Step(challenge("r=" + nonce + "x,s=c2FsdA==,i=4096")); err != nil {
		t.Fatal(err)
	}
	_, err = login.Step(challenge("v=Zm9yZ2Vk"))
	expectError(t, err, ErrLogin, "server validation failed")
}

func FuzzLogin(f *testing.F) {
	f.Add(challenge("r=x,s=c2FsdA==,i=4096"))
	f.Add(challenge(""))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, response []byte) {
		login, _ := beginScram(t)
		if _, err := login.Step(response); err == nil {
			t.Error("a response that cannot know the nonce was accepted")
		}
	})
}
