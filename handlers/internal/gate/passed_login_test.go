package gate_test

import (
	"encoding/base64"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/wire"
)

// passedLogin plays both the client and the broker.
type passedLogin struct {
	*client
	t         *testing.T
	handshake int16
}

func beginPassedLogin(t *testing.T, handshake int16, mechanism string) passedLogin {
	c := openWith(gate.Config{
		Listener: &handlers.Listener{SASL: &handlers.SASL{}}, PassesLogins: true, OwnUsers: func() []string { return nil },
	})
	_, err := c.decide(frameOf(&kmsg.SASLHandshakeRequest{Version: handshake, Mechanism: mechanism})).
		Review(responseOf(&kmsg.SASLHandshakeResponse{Version: handshake}))
	must(t, err)
	return passedLogin{c, t, handshake}
}

// round sends a token, which the broker answers with a challenge or refuses.
func (l passedLogin) round(token, challenge string, code wire.ErrorCode) error {
	l.t.Helper()
	request, response := []byte(token), append([]byte{}, challenge...)
	if l.handshake > 0 {
		request = frameOf(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: request})
		response = responseOf(&kmsg.SASLAuthenticateResponse{Version: 2, SASLAuthBytes: response, ErrorCode: int16(code)})
	} else if code != wire.None {
		response = nil
	}
	verdict := l.decide(request)
	if verdict.Review == nil {
		l.t.Fatalf("the gate does not follow %q: %+v", token, verdict)
	}
	_, err := verdict.Review(response)
	return err
}

func bearer(claims string) string {
	return "n,,\x01auth=Bearer e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln\x01\x01"
}

func TestAPassedLoginNamesItsUserOnceTheBrokerAcceptsIt(t *testing.T) {
	for _, test := range []struct {
		mechanism, principal string
		tokens               []string
	}{
		{"PLAIN", "User:alice", []string{"\x00alice\x00secret"}},
		{"SCRAM-SHA-512", "User:a,b=c", []string{"n,,n=a=2Cb=3Dc,r=nonce", "c=biws,n=mallory,r=nonce,p=AAAA"}},
		{"SCRAM-SHA-256", "Unknown:SCRAM-SHA-256", []string{"n,,n=token-id,r=nonce,tokenauth=true", "proof"}},
		{"OAUTHBEARER", "User:alice", []string{bearer(`{"sub":"alice","SUB":"admin"}`)}},
		{"OAUTHBEARER", "Unknown:OAUTHBEARER", []string{"n,,\x01auth=Bearer opaque\x01\x01"}},
	} {
		for handshake := range int16(2) {
			l := beginPassedLogin(t, handshake, test.mechanism)
			for _, token := range test.tokens {
				if l.Principal() != handlers.Anonymous || l.peer.loggedIn {
					t.Fatalf("%+v: logged in before %q", test, token)
				}
				must(t, l.round(token, "", wire.None))
			}
			if l.Principal() != test.principal || !l.peer.loggedIn || !l.passes(metadataFrame) {
				t.Errorf("%+v: logged in as %s", test, l.Principal())
			}
			if !l.passes(frameOf(&kmsg.CreateDelegationTokenRequest{})) {
				t.Errorf("%+v: a client with a login of its own gets no token", test)
			}
		}
	}
}

func TestARefusedPassedLoginIsNoLogin(t *testing.T) {
	for handshake := range int16(2) {
		l := beginPassedLogin(t, handshake, "PLAIN")
		if err := l.round("\x00alice\x00wrong", "", wire.SASLAuthenticationFailed); err == nil || l.LoggedIn() || l.peer.loggedIn {
			t.Errorf("v%d: got %v as %s", handshake, err, l.Principal())
		}

		// The refusal of a bearer token is a challenge without an error code. Kafka then takes another token.
		l = beginPassedLogin(t, handshake, "OAUTHBEARER")
		must(t, l.round(bearer(`{"sub":"admin"}`), `{"status":"invalid_token"}`, wire.None))
		if l.LoggedIn() || l.peer.loggedIn || handshake > 0 && l.passes(metadataFrame) {
			t.Errorf("v%d: a refused token logs in as %s", handshake, l.Principal())
		}
		must(t, l.round(bearer(`{"sub":"alice"}`), "", wire.None))
		if l.Principal() != "User:alice" {
			t.Errorf("v%d: the second token logs in as %s", handshake, l.Principal())
		}
	}
}

func TestALoginWhoseEndCannotBeSeenEndsWithTheNextRequest(t *testing.T) {
	l := beginPassedLogin(t, 1, "GSSAPI")
	for range 3 {
		must(t, l.round("ticket", "challenge", wire.None))
	}
	if !l.passes(metadataFrame) || l.Principal() != "Unknown:GSSAPI" {
		t.Errorf("logged in as %s", l.Principal())
	}
	if beginPassedLogin(t, 1, "GSSAPI").passes(metadataFrame) {
		t.Error("a handshake alone is a login")
	}
}
