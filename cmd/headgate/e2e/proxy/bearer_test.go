package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

var tokenFlags = []string{"--sasl-oauthbearer-expected-issuer=https://issuer.example.com", "--sasl-oauthbearer-expected-audience=other,kafka"}

type signingKey struct {
	t   *testing.T
	key jose.JSONWebKey
}

func newSigningKey(t *testing.T, id string) signingKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	return signingKey{t, jose.JSONWebKey{Key: key, KeyID: id, Algorithm: string(jose.ES256)}}
}

func (k signingKey) keySet() string {
	set, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{k.key.Public()}})
	harness.Must(k.t, err)
	return string(set)
}

func (k signingKey) token(change func(*jwt.Claims)) string {
	claims := jwt.Claims{Issuer: "https://issuer.example.com", Audience: jwt.Audience{"kafka"}, Subject: "alice", Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}
	if change != nil {
		change(&claims)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(k.key.Algorithm), Key: k.key}, nil)
	harness.Must(k.t, err)
	token, err := jwt.Signed(signer).Claims(claims).Serialize()
	harness.Must(k.t, err)
	return token
}

func (c *connection) bear(token string) *kmsg.SASLAuthenticateResponse {
	equal(c.t, "handshake", ask[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "OAUTHBEARER"}).ErrorCode, 0)
	return ask[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("n,,\x01auth=Bearer " + token + "\x01\x01")})
}

func TestATokenLogsInBeforeAnOpenCluster(t *testing.T) {
	t.Parallel()
	key, next := newSigningKey(t, "1"), newSigningKey(t, "2")
	var published atomic.Pointer[string]
	published.Store(new(key.keySet()))
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(*published.Load())) }))
	t.Cleanup(issuer.Close)
	server := startProxy(t, harness.Serve(t).Address(), append(tokenFlags, listenOn(t, "SASL_PLAINTEXT"), "--upstream-auth=own",
		"--sasl-oauthbearer-jwks-endpoint-url", issuer.URL, "--policy-file", harness.WriteFile(t, "policy.yaml", ordersPolicy))...)

	alice := dial(t, server.Address())
	lifetime := time.Duration(alice.bear(key.token(nil)).SessionLifetimeMillis) * time.Millisecond
	equal(t, "the session lasts as long as the token", lifetime > 55*time.Minute && lifetime < 61*time.Minute, true)
	listed, _ := alice.topics(true, "orders-new-1", "secret")
	equal(t, "topics", listed, "orders-new-1:0 secret:29")

	shared := signingKey{t, jose.JSONWebKey{Key: []byte(key.keySet()), KeyID: "1", Algorithm: string(jose.HS256)}}
	for name, token := range map[string]string{
		"expired":           key.token(func(c *jwt.Claims) { c.Expiry = jwt.NewNumericDate(time.Now().Add(-time.Minute)) }),
		"without an expiry": key.token(func(c *jwt.Claims) { c.Expiry = nil }),
		"not yet good":      key.token(func(c *jwt.Claims) { c.NotBefore = c.Expiry }),
		"another issuer's":  key.token(func(c *jwt.Claims) { c.Issuer += ".evil" }),
		"for others":        key.token(func(c *jwt.Claims) { c.Audience = jwt.Audience{"web"} }),
		"without a user":    key.token(func(c *jwt.Claims) { c.Subject = "" }),
		"forged":            newSigningKey(t, "1").token(nil),
		"keyed by the set":  shared.token(nil),
		"unsigned":          "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhbGljZSJ9.",
	} {
		c := dial(t, server.Address())
		equal(t, name, wire.ErrorCode(c.bear(token).ErrorCode), wire.SASLAuthenticationFailed)
		c.expectEnd()
	}
	published.Store(new(next.keySet()))
	harness.Eventually(t, "a new key to be fetched", func() bool { return dial(t, server.Address()).bear(next.token(nil)).ErrorCode == 0 })
	equal(t, "the old key", dial(t, server.Address()).bear(key.token(nil)).ErrorCode != 0, true)
}

func TestASessionEndsWithItsToken(t *testing.T) {
	t.Parallel()
	key := newSigningKey(t, "1")
	server := harness.Serve(t, append(tokenFlags, listenOn(t, "SASL_PLAINTEXT"), "--sasl-oauthbearer-clock-skew-seconds=0",
		"--sasl-oauthbearer-jwks-endpoint-url=file:"+harness.WriteFile(t, "keys.json", "\uFEFF"+key.keySet()))...)
	var c *connection
	harness.Eventually(t, "a login with a short token", func() bool {
		c = dial(t, server.Address())
		return c.bear(key.token(func(c *jwt.Claims) { c.Expiry = jwt.NewNumericDate(time.Now().Add(2 * time.Second)) })).ErrorCode == 0
	})
	harness.Eventually(t, "the session to end", func() bool {
		c.send(metadataRequest())
		_, err := readFrame(c)
		return err != nil
	})
	server.WaitForLog("User:alice has expired")

	for flag, want := range map[string]string{
		"--sasl-oauthbearer-expected-audience=":                        "sasl.oauthbearer.expected.audience",
		"--sasl-oauthbearer-jwks-endpoint-url=http://keys.invalid/set": "http is only for loopback",
		"--sasl-enabled-mechanisms=PLAIN,OAUTHBEARER":                  "needs sasl.users.file",
	} {
		arguments := append([]string{"config", "check", "--listeners=SASL_PLAINTEXT://127.0.0.1:0", "--sasl-oauthbearer-jwks-endpoint-url=keys.json"}, tokenFlags...)
		harness.ExpectText(t, harness.Run(t, append(arguments, flag)...).Stderr, want)
	}
}
