package sasl

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"testing"

	xdg "github.com/xdg-go/scram"
)

func usersWith(t testing.TB, name, password string) func() *Users {
	t.Helper()
	users := NewUsers()
	if err := users.Set(name, password); err != nil {
		t.Fatal(err)
	}
	return func() *Users { return users }
}

// The example of RFC 7677, section 3.
func TestSCRAMAgreesWithTheRFC(t *testing.T) {
	const nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0"
	salt, _ := base64.StdEncoding.DecodeString("W22ZaJ0SNY7soEsUEjb6gQ==")
	stored, err := deriveCredential(SCRAMSHA256, "pencil", salt, 4096)
	if err != nil {
		t.Fatal(err)
	}
	users := usersWith(t, "user", "replaced below")
	users().Credentials["user"][SCRAMSHA256] = stored
	conversation := &scram{
		mechanism: SCRAMSHA256, users: users, name: "user", gs2Header: "n,,", nonce: nonce,
		transcript: "n=user,r=rOprNGfwEbeRWgbNEkqO,r=" + nonce + ",s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096",
	}
	challenge, user, err := conversation.Step([]byte("c=biws,r=" + nonce + ",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="))
	if string(challenge) != "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=" || user != "user" || err != nil {
		t.Errorf("got %q, %q, %v", challenge, user, err)
	}
}

func TestSCRAMWithAwkwardNames(t *testing.T) {
	for _, name := range []string{"a,b=c", "=2C", "zoë", "x,p=y"} {
		client, _ := xdg.SHA512.NewClientUnprepped(name, "pass,word=ü", name)
		theirs, ours := client.NewConversation(), Begin(SCRAMSHA512, usersWith(t, name, "pass,word=ü"))
		var challenge []byte
		var user string
		for range 2 {
			token, err := theirs.Step(string(challenge))
			if err == nil {
				challenge, user, err = ours.Step([]byte(token))
			}
			if err != nil {
				t.Fatalf("%q: %v", name, err)
			}
		}
		if _, err := theirs.Step(string(challenge)); err != nil || user != name {
			t.Errorf("%q logged in as %q: %v", name, user, err)
		}
	}
}

func TestSCRAMsLastMessage(t *testing.T) {
	for name, test := range map[string]struct {
		signed   func(nonce string) string
		between  func(*Users) error
		accepted bool
	}{
		"as specified":            {signed: func(nonce string) string { return "c=biws,r=" + nonce }, accepted: true},
		"with an extension":       {signed: func(nonce string) string { return "c=biws,r=" + nonce + ",x=y" }, accepted: true},
		"old librdkafka's nonce":  {signed: func(nonce string) string { return "c=biws,r=client" + nonce }, accepted: true},
		"without our nonce":       {signed: func(string) string { return "c=biws,r=client" }},
		"another header":          {signed: func(nonce string) string { return "c=eSws,r=" + nonce }},
		"from a user now removed": {signed: func(nonce string) string { return "c=biws,r=" + nonce }, between: func(u *Users) error { return u.Remove("alice") }},
	} {
		users := usersWith(t, "alice", "secret")
		conversation := Begin(SCRAMSHA256, users)
		challenge, _, firstErr := conversation.Step([]byte("n,,n=alice,r=client"))
		salted, saltErr := pbkdf2.Key(sha256.New, "secret", users().Credentials["alice"][SCRAMSHA256].Salt, 4096, sha256.Size)
		if test.between != nil {
			saltErr = errors.Join(saltErr, test.between(users()))
		}
		if err := errors.Join(firstErr, saltErr); err != nil {
			t.Fatal(err)
		}
		signed := test.signed(strings.Split(string(challenge), ",")[0][len("r="):])
		proof := sign(sha256.New, salted, "Client Key")
		subtle.XORBytes(proof, proof, sign(sha256.New, digest(sha256.New, proof), "n=alice,r=client,"+string(challenge)+","+signed))
		_, user, err := conversation.Step([]byte(signed + ",p=" + base64.StdEncoding.EncodeToString(proof)))
		if (err == nil) != test.accepted || (user == "alice") != test.accepted {
			t.Errorf("%s: user %q, error %v", name, user, err)
		}
	}
}

func TestMalformedFirstTokensAreRefusedAndNotQuoted(t *testing.T) {
	users := usersWith(t, "alice", "secret")
	for mechanism, tokens := range map[string][]string{
		Plain: {"", "secret", "alice\x00secret", "\x00\x00secret", "\x00alice\x00", "\x00alice\x00secret\x00", "bob\x00alice\x00secret"},
		SCRAMSHA256: {
			"", "\x00alice\x00secret", "p=tls-unique,,n=alice,r=x", "n,a=bob,n=alice,r=x", "n,,m=secret,n=alice,r=x", "n,,n=,r=x", "n,,n=alice,r=",
			"n,,n=alice,r=" + strings.Repeat("x", maxSCRAMTokenBytes),
		},
	} {
		for _, token := range tokens {
			if _, user, err := Begin(mechanism, users).Step([]byte(token)); err == nil || user != "" || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s %q: user %q, error %v", mechanism, token, user, err)
			}
		}
	}
}

// Hashing takes nearly all of a login's time, so a refusal that skipped it for
// an unknown user would show. Hashing also allocates, which can be counted exactly.
func TestAnUnknownUserCostsAsMuchAsAKnownOne(t *testing.T) {
	users := usersWith(t, "alice", "secret")
	cost := func(token string) float64 {
		return testing.AllocsPerRun(3, func() { _, _, _ = Begin(Plain, users).Step([]byte(token)) })
	}
	hashing := testing.AllocsPerRun(3, func() { _, _ = deriveCredential(SCRAMSHA256, "wrong", make([]byte, saltBytes), minIterations) })
	if known, unknown := cost("\x00alice\x00wrong"), cost("\x00mallory\x00wrong"); known-unknown > hashing/2 || unknown < hashing {
		t.Errorf("%v allocations for a known user and %v for an unknown one; hashing takes %v", known, unknown, hashing)
	}
}

func FuzzSCRAM(f *testing.F) {
	users := usersWith(f, "alice", "secret")
	f.Add("n,,n=alice,r=client", "c=biws,r=NONCE,p="+base64.StdEncoding.EncodeToString(make([]byte, sha256.Size)))
	f.Add("y,a=x,n=x,r=client,tokenauth=true", "c=eSxhPXgs,r=NONCE,p=")
	f.Fuzz(func(t *testing.T, first, last string) {
		conversation := &scram{mechanism: SCRAMSHA256, users: users}
		_, user, err := conversation.Step([]byte(first))
		if err == nil && user == "" {
			_, user, _ = conversation.Step([]byte(strings.ReplaceAll(last, "NONCE", conversation.nonce)))
		}
		if user != "" {
			t.Fatalf("logged in as %q without the password", user)
		}
	})
}

func FuzzPlain(f *testing.F) {
	users := NewUsers()
	users.Iterations = 1 // or hashing would take all the time
	if err := users.Set("alice", "secret"); err != nil {
		f.Fatal(err)
	}
	right := []string{"\x00alice\x00secret", "alice\x00alice\x00secret"}
	for _, token := range append(right, "bob\x00alice\x00secret", "\x00alice\x00secret\x00", "\x00alice\x00") {
		f.Add(token)
	}
	f.Fuzz(func(t *testing.T, token string) {
		_, user, err := plain{func() *Users { return users }}.Step([]byte(token))
		if want := slices.Contains(right, token); want != (err == nil) || want != (user == "alice") {
			t.Fatalf("got user %q, error %v", user, err)
		}
	})
}
