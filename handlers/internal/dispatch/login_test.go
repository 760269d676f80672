package dispatch_test

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"github.com/headgate-kafka/headgate/handlers"
	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

var mechanisms = []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}

const password, failureDelay = "correct horse", 100 * time.Millisecond

// saslListener knows alice and bob, who share a password.
func saslListener(t testing.TB, config handlers.SASL) *handlers.Listener {
	t.Helper()
	path := filepath.Join(t.TempDir(), "users.json")
	err := cmp.Or(handlers.AddUser(path, "alice", password), handlers.AddUser(path, "bob", password))
	if err == nil {
		config.Users, err = handlers.LoadUsers(path)
	}
	if err != nil {
		t.Fatal(err)
	}
	config.FailureDelay = cmp.Or(config.FailureDelay, failureDelay)
	return &handlers.Listener{SASL: &config}
}

func decodeReply[Response kmsg.Response](t *testing.T, step dispatch.LoginStep, response Response) Response {
	t.Helper()
	_, body, err := wire.ReadResponseHeader(step.Reply, wire.APIKey(response.Key()), response.GetVersion())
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
func (a attempt) run(t *testing.T, login *dispatch.Login) dispatch.LoginStep {
	t.Helper()
	a.mechanism, a.user, a.password = cmp.Or(a.mechanism, "PLAIN"), cmp.Or(a.user, "alice"), cmp.Or(a.password, password)
	send := func(frame []byte) dispatch.LoginStep {
		if err := login.Admit(len(frame)); err != nil || !login.Wants(frame) {
			t.Fatalf("the login does not take %q: %v", frame, err)
		}
		return login.Step(frame)
	}
	step := send(frameOf(&kmsg.SASLHandshakeRequest{Version: a.handshake, Mechanism: a.mechanism}))
	if decodeReply(t, step, &kmsg.SASLHandshakeResponse{Version: a.handshake}).ErrorCode != 0 {
		return step
	}
	exchange := func(token string) string {
		if a.handshake == 0 {
			step = send([]byte(token))
			return string(step.Reply)
		}
		step = send(frameOf(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)}))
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
		login := dispatch.NewLogin(listener)
		if login.Done() || login.Principal() != handlers.Anonymous {
			t.Fatal("logged in from the start")
		}
		step := attempt.run(t, login)
		if step.Err != nil || !step.LoggedIn || step.Reply == nil || login.Principal() != "User:alice" || login.Wants(metadataFrame) || login.Admit(100<<20) != nil {
			t.Errorf("%+v: %+v as %s", attempt, step, login.Principal())
		}
	}
}

func TestAnUnknownUserLooksLikeAWrongPassword(t *testing.T) {
	listener := saslListener(t, handlers.SASL{})
	for attempt := range everyAttempt {
		var steps []dispatch.LoginStep
		for _, user := range []string{"alice", "mallory"} {
			attempt.user, attempt.password = user, "wrong-secret"
			login := dispatch.NewLogin(listener)
			step := attempt.run(t, login)
			if step.Err == nil || step.LoggedIn || step.Delay != failureDelay || login.Done() || !login.Wants(metadataFrame) {
				t.Fatalf("%+v: %+v", attempt, step)
			}
			if text := step.Err.Error(); strings.Contains(text, "wrong-secret") || strings.Contains(text, "mallory") {
				t.Errorf("%+v would log %q", attempt, text)
			}
			if again := login.Step(frameOf(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})); again.Err == nil {
				t.Errorf("%+v may try again on the same connection", attempt)
			}
			steps = append(steps, step)
		}
		if !slices.Equal(steps[0].Reply, steps[1].Reply) {
			t.Errorf("%+v: the replies differ: %q and %q", attempt, steps[0].Reply, steps[1].Reply)
		}
		if attempt.handshake == 0 && steps[0].Reply != nil {
			t.Errorf("a bare token failed with %q, and not only a close", steps[0].Reply)
		}
		if attempt.handshake == 1 && decodeReply(t, steps[0], &kmsg.SASLAuthenticateResponse{Version: 2}).ErrorCode != int16(wire.SASLAuthenticationFailed) {
			t.Errorf("%+v: got %q", attempt, steps[0].Reply)
		}
	}
}

func TestNothingButOneApiVersionsIsServedBeforeLogin(t *testing.T) {
	listener := saslListener(t, handlers.SASL{})
	for key := range wire.MaxAPIKey + 1 {
		login, frame := dispatch.NewLogin(listener), frameOf(kmsg.RequestForKey(int16(key)))
		if key == wire.APIVersions {
			if login.Wants(frame) {
				t.Error("the first ApiVersions is refused")
			}
			login.VersionsAnswered()
		}
		if key == wire.SASLHandshake {
			continue
		}
		if !login.Wants(frame) {
			t.Fatalf("%v passes", key)
		}
		if step := login.Step(frame); step.Err == nil || step.Reply != nil {
			t.Errorf("%v: %+v", key, step)
		}
	}
}

func TestAMechanismThatIsNotEnabledGetsTheList(t *testing.T) {
	listener := saslListener(t, handlers.SASL{Mechanisms: []string{"SCRAM-SHA-512"}})
	for _, mechanism := range []string{"PLAIN", "GSSAPI"} {
		step := attempt{handshake: 1, mechanism: mechanism}.run(t, dispatch.NewLogin(listener))
		response := decodeReply(t, step, &kmsg.SASLHandshakeResponse{Version: 1})
		if step.Err == nil || response.ErrorCode != int16(wire.UnsupportedSASLMechanism) || !slices.Equal(response.SupportedMechanisms, []string{"SCRAM-SHA-512"}) {
			t.Errorf("%s: %+v, %v", mechanism, response, step.Err)
		}
	}
}

func TestAnotherAPIInPlaceOfATokenIsAnIllegalState(t *testing.T) {
	login := dispatch.NewLogin(saslListener(t, handlers.SASL{}))
	login.Step(frameOf(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}))
	step := login.Step(metadataFrame)
	if response := decodeReply(t, step, &kmsg.MetadataResponse{Version: 13}); step.Err == nil || response.ErrorCode != int16(wire.IllegalSASLState) {
		t.Errorf("got %+v, %v", response, step.Err)
	}
}

func TestFramesAreSmallBeforeLogin(t *testing.T) {
	login := dispatch.NewLogin(saslListener(t, handlers.SASL{MaxFrameBytes: 100}))
	if err := login.Admit(100); err != nil {
		t.Error(err)
	}
	if err := login.Admit(101); err == nil || !strings.Contains(err.Error(), "sasl.server.max.receive.size") {
		t.Errorf("got %v", err)
	}
}

func TestASessionExpiresOnItsNextRequestWithBothHandshakes(t *testing.T) {
	listener := saslListener(t, handlers.SASL{MaxSessionLifetime: time.Minute})
	synctest.Test(t, func(t *testing.T) {
		for attempt := range everyAttempt {
			login := dispatch.NewLogin(listener)
			attempt.run(t, login)
			if time.Sleep(time.Minute); login.Wants(metadataFrame) {
				t.Fatalf("%+v expired early", attempt)
			}
			if time.Sleep(time.Millisecond); !login.Wants(metadataFrame) {
				t.Fatalf("%+v did not expire", attempt)
			}
			if step := login.Step(metadataFrame); step.Err == nil || !strings.Contains(step.Err.Error(), "expired") || step.Reply != nil {
				t.Errorf("%+v: %+v", attempt, step)
			}
		}
	})
}

func TestTheLifetimeIsSentAndRenewalExtendsIt(t *testing.T) {
	listener := saslListener(t, handlers.SASL{MaxSessionLifetime: time.Minute, MechanismLifetimes: map[string]time.Duration{"SCRAM-SHA-256": time.Hour}})
	synctest.Test(t, func(t *testing.T) {
		for mechanism, lifetime := range map[string]time.Duration{"PLAIN": time.Minute, "SCRAM-SHA-256": time.Hour} {
			login := dispatch.NewLogin(listener)
			for _, pause := range []time.Duration{0, lifetime * 9 / 10, 2 * lifetime} { // an idle client renews late
				time.Sleep(pause)
				step := attempt{handshake: 1, mechanism: mechanism}.run(t, login)
				sent := decodeReply(t, step, &kmsg.SASLAuthenticateResponse{Version: 2}).SessionLifetimeMillis
				if !step.LoggedIn || sent != lifetime.Milliseconds() || login.Wants(metadataFrame) {
					t.Fatalf("%s after %v: %+v, lifetime %d", mechanism, pause, step, sent)
				}
			}
		}
	})
}

func TestARenewalMustProveTheSameUserInTheSameWay(t *testing.T) {
	listener := saslListener(t, handlers.SASL{MaxSessionLifetime: time.Hour})
	for _, renewal := range []attempt{{handshake: 1, user: "bob"}, {handshake: 1, mechanism: "SCRAM-SHA-256"}, {handshake: 1, password: "wrong"}} {
		login := dispatch.NewLogin(listener)
		attempt{handshake: 1}.run(t, login)
		step := renewal.run(t, login)
		if code := decodeReply(t, step, &kmsg.SASLAuthenticateResponse{Version: 2}).ErrorCode; step.Err == nil || code != int16(wire.SASLAuthenticationFailed) || login.Done() {
			t.Errorf("%+v: %+v", renewal, step)
		}
	}
}

func TestStraySASLRequestsAfterLoginAreAnIllegalStateAndHarmless(t *testing.T) {
	expectIllegalState := func(t *testing.T, what string, login *dispatch.Login, step dispatch.LoginStep) {
		// Both responses begin with their error code.
		if len(step.Reply) < 6 || step.Reply[5] != byte(wire.IllegalSASLState) || step.Err != nil || !login.Done() {
			t.Errorf("%s: %+v", what, step)
		}
	}
	login := dispatch.NewLogin(saslListener(t, handlers.SASL{}))
	attempt{handshake: 1}.run(t, login)
	expectIllegalState(t, "renewing a session without an end", login, attempt{handshake: 1}.run(t, login))
	expectIllegalState(t, "a token", login, login.Step(frameOf(&kmsg.SASLAuthenticateRequest{})))

	login = dispatch.NewLogin(saslListener(t, handlers.SASL{MaxSessionLifetime: time.Hour}))
	synctest.Test(t, func(t *testing.T) {
		attempt{handshake: 1}.run(t, login)
		attempt{handshake: 1}.run(t, login)
		expectIllegalState(t, "renewing twice in a second", login, attempt{handshake: 1}.run(t, login))
		if time.Sleep(time.Second); !(attempt{handshake: 1}).run(t, login).LoggedIn {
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

func FuzzLoginNeedsThePassword(f *testing.F) {
	listener := saslListener(f, handlers.SASL{})
	for _, mechanism := range mechanisms {
		f.Add(frameOf(&kmsg.SASLHandshakeRequest{Mechanism: mechanism}), []byte("n,,n=alice,r=nonce"), []byte("c=biws,r=nonce,p=AAAA"))
		f.Add(frameOf(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: mechanism}), frameOf(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00alice\x00guess")}), metadataFrame)
	}
	f.Fuzz(func(t *testing.T, first, second, third []byte) {
		login := dispatch.NewLogin(listener)
		for _, frame := range [][]byte{first, second, third} {
			if login.Wants(frame) && login.Step(frame).LoggedIn || login.Done() {
				t.Fatalf("%q logged in", frame)
			}
		}
	})
}
