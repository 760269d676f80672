package gate_test

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/gate"
	"github.com/headgate-kafka/headgate/handlers/internal/testserver"
	"github.com/headgate-kafka/headgate/wire"
)

var mechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}

const password, failureDelay = "correct horse", 100 * time.Millisecond

// saslListener knows alice and bob, who share a password.
func saslListener(t testing.TB, config handlers.SASL) *handlers.Listener {
	config.Users, _ = testserver.Users(t, password, "alice", "bob")
	config.FailureDelay = cmp.Or(config.FailureDelay, failureDelay)
	return &handlers.Listener{SASL: &config}
}

func decodeReply[Response kmsg.Response](t *testing.T, step gate.Verdict, response Response) Response {
	t.Helper()
	_, body, err := wire.ReadResponseHeader(step.Frame, wire.APIKey(response.Key()), response.GetVersion())
	if err := cmp.Or(err, wire.Decode(response, body)); err != nil {
		t.Fatalf("the reply of %+v: %v", step, err)
	}
	return response
}

// attempt is a client's try to log in. The zero values are alice's, with PLAIN.
type attempt struct {
	handshake                 int16
	mechanism, user, password string
}

// run returns the last step. It checks the server's SCRAM signature.
func (a attempt) run(t *testing.T, login *client) gate.Verdict {
	t.Helper()
	a.mechanism, a.user, a.password = cmp.Or(a.mechanism, "PLAIN"), cmp.Or(a.user, "alice"), cmp.Or(a.password, password)
	step := login.decide(frameOf(&kmsg.SASLHandshakeRequest{Version: a.handshake, Mechanism: a.mechanism}))
	if decodeReply(t, step, &kmsg.SASLHandshakeResponse{Version: a.handshake}).ErrorCode != 0 {
		return step
	}
	exchange := func(token string) string {
		if a.handshake == 0 {
			step = login.decide([]byte(token))
			return string(step.Frame)
		}
		step = login.decide(frameOf(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)}))
		return string(decodeReply(t, step, &kmsg.SASLAuthenticateResponse{Version: 2}).SASLAuthBytes)
	}
	if a.mechanism == "PLAIN" {
		exchange("\x00" + a.user + "\x00" + a.password)
		return step
	}
	client, _ := map[string]scram.HashGeneratorFcn{"SCRAM-SHA-256": scram.SHA256, "SCRAM-SHA-512": scram.SHA512}[a.mechanism].NewClient(a.user, a.password, "")
	for conversation, challenge := client.NewConversation(), ""; step.Err == nil; {
		token, err := conversation.Step(challenge)
		if err != nil {
			t.Fatal(err)
		}
		if conversation.Done() {
			break
		}
		challenge = exchange(token)
	}
	return step
}

func everyAttempt(yield func(attempt) bool) {
	for _, mechanism := range mechanisms {
		if !yield(attempt{handshake: 0, mechanism: mechanism}) || !yield(attempt{handshake: 1, mechanism: mechanism}) {
			return
		}
	}
}

var metadataFrame = frameOf(&kmsg.MetadataRequest{Version: 13})

func TestEveryMechanismLogsInWithBothHandshakes(t *testing.T) {
	listener := saslListener(t, handlers.SASL{})
	for attempt := range everyAttempt {
		login := open(listener)
		if login.LoggedIn() || login.peer.loggedIn || login.Principal() != handlers.Anonymous {
			t.Fatal("logged in from the start")
		}
		step := attempt.run(t, login)
		if step.Err != nil || step.Action != gate.Answer || !login.peer.loggedIn || login.Principal() != "User:alice" || !login.passes(metadataFrame) || login.Admit(100<<20, metadataFrame) != nil {
			t.Errorf("%+v: %+v as %s", attempt, step, login.Principal())
		}
	}
}

func TestAnUnknownUserLooksLikeAWrongPassword(t *testing.T) {
	listener := saslListener(t, handlers.SASL{})
	for attempt := range everyAttempt {
		var steps []gate.Verdict
		for _, user := range []string{"alice", "mallory"} {
			attempt.user, attempt.password = user, "wrong-secret"
			login := open(listener)
			step := attempt.run(t, login)
			if step.Err == nil || login.peer.loggedIn || step.Delay != failureDelay || login.LoggedIn() || login.passes(metadataFrame) {
				t.Fatalf("%+v: %+v", attempt, step)
			}
			if text := step.Err.Error(); strings.Contains(text, "wrong-secret") || strings.Contains(text, "mallory") {
				t.Errorf("%+v would log %q", attempt, text)
			}
			if again := login.decide(frameOf(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})); again.Err == nil {
				t.Errorf("%+v may try again on the same connection", attempt)
			}
			steps = append(steps, step)
		}
		if !slices.Equal(steps[0].Frame, steps[1].Frame) {
			t.Errorf("%+v: the replies differ: %q and %q", attempt, steps[0].Frame, steps[1].Frame)
		}
		if attempt.handshake == 0 && steps[0].Frame != nil {
			t.Errorf("a bare token failed with %q, and not only a close", steps[0].Frame)
		}
		if attempt.handshake == 1 && decodeReply(t, steps[0], &kmsg.SASLAuthenticateResponse{Version: 2}).ErrorCode != int16(wire.SASLAuthenticationFailed) {
			t.Errorf("%+v: got %q", attempt, steps[0].Frame)
		}
	}
}

func TestNothingButOneApiVersionsIsServedBeforeLogin(t *testing.T) {
	listener := saslListener(t, handlers.SASL{})
	for key := range wire.MaxAPIKey + 1 {
		login, frame := open(listener), frameOf(kmsg.RequestForKey(int16(key)))
		if key == wire.APIVersions {
			if reply, err := login.decide(frame).Review(responseOf(&kmsg.ApiVersionsResponse{})); reply == nil || err != nil {
				t.Error("the first ApiVersions is refused")
			}
		}
		if key == wire.SASLHandshake {
			continue
		}
		if step := login.decide(frame); step.Err == nil || step.Action != gate.Close {
			t.Errorf("%v: %+v", key, step)
		}
	}
}

func TestAMechanismThatIsNotEnabledGetsTheList(t *testing.T) {
	listener := saslListener(t, handlers.SASL{Mechanisms: []string{"SCRAM-SHA-512"}})
	for _, mechanism := range []string{"PLAIN", "GSSAPI"} {
		step := attempt{handshake: 1, mechanism: mechanism}.run(t, open(listener))
		response := decodeReply(t, step, &kmsg.SASLHandshakeResponse{Version: 1})
		if step.Err == nil || response.ErrorCode != int16(wire.UnsupportedSASLMechanism) || !slices.Equal(response.SupportedMechanisms, []string{"SCRAM-SHA-512"}) {
			t.Errorf("%s: %+v, %v", mechanism, response, step.Err)
		}
	}
}

func TestAnotherAPIInPlaceOfATokenIsAnIllegalState(t *testing.T) {
	login := open(saslListener(t, handlers.SASL{}))
	login.decide(frameOf(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}))
	step := login.decide(metadataFrame)
	if response := decodeReply(t, step, &kmsg.MetadataResponse{Version: 13}); step.Err == nil || response.ErrorCode != int16(wire.IllegalSASLState) {
		t.Errorf("got %+v, %v", response, step.Err)
	}
}

func TestFramesAreSmallBeforeLogin(t *testing.T) {
	login := open(saslListener(t, handlers.SASL{MaxFrameBytes: 100}))
	if err := login.Admit(100, metadataFrame); err != nil {
		t.Error(err)
	}
	if err := login.Admit(101, metadataFrame); err == nil || !strings.Contains(err.Error(), "sasl.server.max.receive.size") {
		t.Errorf("got %v", err)
	}
}

func TestASessionExpiresOnItsNextRequestWithBothHandshakes(t *testing.T) {
	listener := saslListener(t, handlers.SASL{MaxSessionLifetime: time.Minute})
	synctest.Test(t, func(t *testing.T) {
		for attempt := range everyAttempt {
			login := open(listener)
			attempt.run(t, login)
			if time.Sleep(time.Minute); !login.passes(metadataFrame) {
				t.Fatalf("%+v expired early", attempt)
			}
			time.Sleep(time.Millisecond)
			if step := login.decide(metadataFrame); step.Err == nil || !strings.Contains(step.Err.Error(), "expired") || step.Frame != nil {
				t.Errorf("%+v: %+v", attempt, step)
			}
		}
	})
}

func TestTheLifetimeIsSentAndRenewalExtendsIt(t *testing.T) {
	listener := saslListener(t, handlers.SASL{MaxSessionLifetime: time.Minute, MechanismLifetimes: map[string]time.Duration{"SCRAM-SHA-256": time.Hour}})
	synctest.Test(t, func(t *testing.T) {
		for mechanism, lifetime := range map[string]time.Duration{"PLAIN": time.Minute, "SCRAM-SHA-256": time.Hour} {
			login := open(listener)
			for _, pause := range []time.Duration{0, lifetime * 9 / 10, 2 * lifetime} { // an idle client renews late
				time.Sleep(pause)
				step := attempt{handshake: 1, mechanism: mechanism}.run(t, login)
				sent := decodeReply(t, step, &kmsg.SASLAuthenticateResponse{Version: 2}).SessionLifetimeMillis
				if step.Err != nil || sent != lifetime.Milliseconds() || !login.passes(metadataFrame) {
					t.Fatalf("%s after %v: %+v, lifetime %d", mechanism, pause, step, sent)
				}
			}
		}
	})
}

func TestARenewalMustProveTheSameUserInTheSameWay(t *testing.T) {
	listener := saslListener(t, handlers.SASL{MaxSessionLifetime: time.Hour})
	for _, renewal := range []attempt{{handshake: 1, user: "bob"}, {handshake: 1, mechanism: "SCRAM-SHA-256"}, {handshake: 1, password: "wrong"}} {
		login := open(listener)
		attempt{handshake: 1}.run(t, login)
		step := renewal.run(t, login)
		if code := decodeReply(t, step, &kmsg.SASLAuthenticateResponse{Version: 2}).ErrorCode; step.Err == nil || code != int16(wire.SASLAuthenticationFailed) || login.passes(metadataFrame) {
			t.Errorf("%+v: %+v", renewal, step)
		}
	}
}

func TestStraySASLRequestsAfterLoginAreAnIllegalStateAndHarmless(t *testing.T) {
	expectIllegalState := func(t *testing.T, what string, login *client, step gate.Verdict) {
		// Both responses begin with their error code.
		if len(step.Frame) < 6 || step.Frame[5] != byte(wire.IllegalSASLState) || step.Err != nil || !login.passes(metadataFrame) {
			t.Errorf("%s: %+v", what, step)
		}
	}
	login := open(saslListener(t, handlers.SASL{}))
	attempt{handshake: 1}.run(t, login)
	expectIllegalState(t, "renewing a session without an end", login, attempt{handshake: 1}.run(t, login))
	expectIllegalState(t, "a token", login, login.decide(frameOf(&kmsg.SASLAuthenticateRequest{})))

	login = open(saslListener(t, handlers.SASL{MaxSessionLifetime: time.Hour}))
	synctest.Test(t, func(t *testing.T) {
		attempt{handshake: 1}.run(t, login)
		attempt{handshake: 1}.run(t, login)
		expectIllegalState(t, "renewing twice in a second", login, attempt{handshake: 1}.run(t, login))
		time.Sleep(time.Second)
		if step := (attempt{handshake: 1}).run(t, login); decodeReply(t, step, &kmsg.SASLAuthenticateResponse{Version: 2}).SessionLifetimeMillis == 0 {
			t.Error("a renewal after a second failed")
		}
	})
}

func TestSASLSettingsAreChecked(t *testing.T) {
	users := saslListener(t, handlers.SASL{}).SASL.Users
	for want, config := range map[string]handlers.SASL{
		"users file": {},
		`"GSSAPI"`:   {Users: users, Mechanisms: []string{"PLAIN", "GSSAPI"}},
		`"plain"`:    {Users: users, MechanismLifetimes: map[string]time.Duration{"plain": time.Hour}},
	} {
		if err := config.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if err := (&handlers.SASL{Users: users, Mechanisms: mechanisms}).Check(); err != nil {
		t.Error(err)
	}
}

func TestAReloadEndsTheSessionsWhoseCredentialsAreGoneOrChanged(t *testing.T) {
	users, path := testserver.Users(t, password, "alice", "bob", "carol")
	listener := &handlers.Listener{SASL: &handlers.SASL{Users: users}}
	logIn := func(user string) *client {
		login := open(listener)
		attempt{user: user}.run(t, login)
		return login
	}
	removed, changed, kept, left := logIn("alice"), logIn("bob"), logIn("carol"), logIn("alice")
	left.Close()

	must(t, cmp.Or(handlers.RemoveUser(path, "alice"), handlers.AddUser(path, "bob", "new"), handlers.AddUser(path, "dave", password)))
	commit, err := users.PrepareReload()
	must(t, err)
	if logIn("dave").LoggedIn() || !removed.passes(metadataFrame) {
		t.Error("the change took effect before its commit")
	}
	commit()
	if !logIn("dave").LoggedIn() || logIn("alice").LoggedIn() {
		t.Error("the change took no effect")
	}
	for session, ended := range map[*client]bool{removed: true, changed: true, kept: false} {
		if session.peer.disconnected != ended || session.passes(metadataFrame) == ended {
			t.Errorf("%s: disconnected is %v", session.Principal(), session.peer.disconnected)
		}
	}
	if left.peer.disconnected {
		t.Error("a session that had closed was still on record")
	}

	must(t, os.WriteFile(path, []byte("{"), 0o600))
	if _, err := users.PrepareReload(); err == nil || !logIn("dave").LoggedIn() {
		t.Errorf("a broken file must be refused and the old users kept: %v", err)
	}
}

func FuzzLoginNeedsThePassword(f *testing.F) {
	listener := saslListener(f, handlers.SASL{})
	for _, mechanism := range mechanisms {
		f.Add(frameOf(&kmsg.SASLHandshakeRequest{Mechanism: mechanism}), []byte("n,,n=alice,r=nonce"), []byte("c=biws,r=nonce,p=AAAA"))
		f.Add(frameOf(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}), frameOf(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00alice\x00guess")}), metadataFrame)
	}
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		login := open(listener)
		for _, frame := range [][]byte{first, second, third} {
			login.decide(frame)
			if login.LoggedIn() || login.peer.loggedIn {
				t.Fatalf("%q logged in", frame)
			}
		}
	})
}
