// Package sasl checks logins: the server's side of PLAIN (RFC 4616) and SCRAM (RFC 5802), over a file
// of salted hashes, and of OAUTHBEARER (RFC 7628), over an issuer's keys. It knows nothing of Kafka's framing.
//
// A name that is not in the file gets a decoy credential, and goes through the
// same steps as any other, so that neither the answers nor their timing tell a
// client which users exist. Names and passwords are compared as bytes, without
// SASLprep, as Kafka does.
package sasl

import (
	"errors"
	"fmt"
)

// The names of the mechanisms.
const (
	Plain       = "PLAIN"
	SCRAMSHA256 = "SCRAM-SHA-256"
	SCRAMSHA512 = "SCRAM-SHA-512"
	OAuthBearer = "OAUTHBEARER"
)

// errCredentials is all that a client learns of a wrong name or password.
var errCredentials = errors.New("wrong user name or password")

var errAuthorizationID = errors.New("the authorization id must be empty or the user's name")

// Mechanisms returns the names that [Begin] takes.
func Mechanisms() []string { return []string{Plain, SCRAMSHA256, SCRAMSHA512} }

// Conversation is one attempt to log in.
type Conversation interface {
	// Step takes the client's next token, which it does not keep, and returns
	// the server's. A user that is not empty has proved its password. That or an
	// error ends the conversation. No error quotes a token.
	Step(token []byte) (challenge []byte, user string, err error)
}

// Begin starts a conversation in one of [Mechanisms]. Users is asked when the
// proof arrives, so that holding a conversation open cannot outlast a reload.
func Begin(mechanism string, users func() *Users) Conversation {
	if mechanism == Plain {
		return plain{users: users}
	}
	return &scram{mechanism: mechanism, users: users}
}

// ClientMessage returns the part of an error that the client may see.
func ClientMessage(err error) string {
	if errors.Is(err, errCredentials) {
		return errCredentials.Error()
	}
	if errors.Is(err, errToken) {
		return errToken.Error()
	}
	return err.Error()
}

// wrongCredentials tells the operator more than the client. An unknown name is
// left out: it may be a password, typed in the wrong place.
func wrongCredentials(name string, known bool) error {
	if known {
		return fmt.Errorf("%w: the password of %q does not match", errCredentials, name)
	}
	return fmt.Errorf("%w: the user is not in the users file", errCredentials)
}
