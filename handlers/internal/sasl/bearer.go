package sasl

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// errToken is all that a client learns of a token that is refused.
var errToken = errors.New("invalid token")

// signatures are those with a public key. One with a shared secret could be forged from the published keys.
var signatures = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// TokenRules say which JSON Web Tokens are good for a login.
type TokenRules struct {
	// A token must come from Issuer, and be meant for one of Audiences.
	Issuer    string
	Audiences []string
	// UserClaim names the user. The default is "sub".
	UserClaim string
	// ClockSkew is how far the issuer's clock may differ from ours.
	ClockSkew time.Duration
	// UnknownKey, if set, is called when a token names a key that is not known. It must not block.
	UnknownKey func()
}

// Issuer checks tokens against keys that can be replaced. It is safe for concurrent use.
type Issuer struct {
	rules TokenRules
	keys  atomic.Pointer[[]jose.JSONWebKey]
}

// NewIssuer returns an issuer with no keys yet.
func NewIssuer(rules TokenRules) (*Issuer, error) {
	if rules.Issuer == "" || len(rules.Audiences) == 0 {
		return nil, errors.New("tokens need an expected issuer and audience, or one that was meant for another service would do")
	}
	issuer := &Issuer{rules: rules}
	issuer.keys.Store(new([]jose.JSONWebKey))
	return issuer, nil
}

// PrepareKeys reads a JSON Web Key Set, which takes effect when commit is called.
func (i *Issuer) PrepareKeys(set []byte) (commit func(), err error) {
	var listed struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(set, &listed); err != nil {
		return nil, fmt.Errorf("it is no JSON Web Key Set: %w", err)
	}
	var keys []jose.JSONWebKey
	for _, encoded := range listed.Keys { // RFC 7517 asks to skip the keys that one does not understand.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) == nil && key.Use != "enc" && key.IsPublic() {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New(`its list "keys" holds no public key for signatures`)
	}
	return func() { i.keys.Store(&keys) }, nil
}

// Bearer is a conversation in OAUTHBEARER.
type Bearer struct {
	// Lifetime is how long the token is still good, once it has been accepted.
	Lifetime time.Duration

	issuer *Issuer
	now    func() time.Time
}

// Begin starts a conversation.
func (i *Issuer) Begin(now func() time.Time) *Bearer { return &Bearer{issuer: i, now: now} }

// Step implements [Conversation].
func (b *Bearer) Step(message []byte) (challenge []byte, user string, err error) {
	header, pairs, _ := strings.Cut(string(message), "\x01")
	var scheme, token string
	for pair := range strings.SplitSeq(pairs, "\x01") {
		if credentials, found := strings.CutPrefix(pair, "auth="); found {
			scheme, token, _ = strings.Cut(credentials, " ")
		}
	}
	if !strings.EqualFold(scheme, "Bearer") || !strings.HasPrefix(header, "n,") {
		return nil, "", errors.New("an OAUTHBEARER message needs a bearer token")
	}
	user, err = b.check(strings.TrimSpace(token))
	if err != nil {
		return nil, "", fmt.Errorf("%w: %w", errToken, err)
	}
	if asked := strings.TrimPrefix(strings.TrimSuffix(header[len("n,"):], ","), "a="); asked != "" && unescapeName.Replace(asked) != user {
		return nil, "", errAuthorizationID
	}
	return nil, user, nil
}

func (b *Bearer) check(token string) (user string, err error) {
	rules, now := &b.issuer.rules, b.now()
	signed, err := jwt.ParseSigned(token, signatures)
	if err != nil {
		return "", errors.New("it is not a JSON Web Token that is signed with a public-key algorithm")
	}
	var claims jwt.Claims
	var all map[string]json.RawMessage
	if err := b.issuer.verify(signed, &claims, &all); err != nil {
		return "", err
	}
	if claims.Expiry == nil {
		return "", errors.New("it has no expiry")
	}
	if err := claims.ValidateWithLeeway(jwt.Expected{Issuer: rules.Issuer, AnyAudience: rules.Audiences, Time: now}, rules.ClockSkew); err != nil {
		return "", fmt.Errorf("%w; its issuer is %.200q and its audience %.200q", err, claims.Issuer, strings.Join(claims.Audience, ","))
	}
	claim := cmp.Or(rules.UserClaim, "sub")
	if json.Unmarshal(all[claim], &user) != nil || checkName(user) != nil {
		return "", fmt.Errorf("its claim %q is not a user's name", claim)
	}
	b.Lifetime = max(claims.Expiry.Time().Add(rules.ClockSkew).Sub(now), time.Millisecond)
	return user, nil
}

func (i *Issuer) verify(signed *jwt.JSONWebToken, claims *jwt.Claims, all *map[string]json.RawMessage) error {
	header := signed.Headers[0]
	candidates := slices.DeleteFunc(slices.Clone(*i.keys.Load()), func(key jose.JSONWebKey) bool {
		return header.KeyID != "" && key.KeyID != header.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm
	})
	for _, key := range candidates {
		if signed.Claims(key.Key, claims, all) == nil {
			return nil
		}
	}
	if len(candidates) > 0 {
		return errors.New("its signature does not match, or its claims are malformed")
	}
	if i.rules.UnknownKey != nil {
		i.rules.UnknownKey()
	}
	return fmt.Errorf("the key set has no key %.64q for %s", header.KeyID, header.Algorithm)
}
