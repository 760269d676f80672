package handlers

import "github.com/headgate-kafka/headgate/handlers/internal/sasl"

// TokenRules say which JSON Web Tokens are good for a login.
type TokenRules sasl.TokenRules

// TokenIssuer checks the tokens of OAUTHBEARER. It is safe for concurrent use.
type TokenIssuer sasl.Issuer

// NewTokenIssuer returns an issuer that refuses every token until it has keys.
func NewTokenIssuer(rules TokenRules) (*TokenIssuer, error) {
	issuer, err := sasl.NewIssuer(sasl.TokenRules(rules))
	return (*TokenIssuer)(issuer), err
}

// PrepareKeys reads a JSON Web Key Set, which replaces the issuer's keys when commit is called.
// Sessions that are open last until their tokens expire.
func (t *TokenIssuer) PrepareKeys(set []byte) (commit func(), err error) {
	return (*sasl.Issuer)(t).PrepareKeys(set)
}
