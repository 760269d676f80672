package sasl

import (
	"crypto/hmac"
	"errors"
	"strings"
)

// plain checks a password against the user's SCRAM-SHA-256 credential, so the
// file needs nothing weaker.
type plain struct{ users func() *Users }

func (p plain) Step(token []byte) (challenge []byte, user string, err error) {
	fields := strings.SplitN(string(token), "\x00", 4)
	if len(fields) != 3 || fields[1] == "" || fields[2] == "" {
		return nil, "", errors.New("a PLAIN token needs a user name and a password")
	}
	authorizationID, name, password := fields[0], fields[1], fields[2]
	if authorizationID != "" && authorizationID != name {
		return nil, "", errAuthorizationID
	}
	users := p.users()
	stored, known := users.lookUp(name, SCRAMSHA256)
	offered, err := deriveCredential(SCRAMSHA256, password, stored.Salt, users.Iterations)
	if err != nil {
		return nil, "", err
	}
	if !hmac.Equal(offered.StoredKey, stored.StoredKey) || !known {
		return nil, "", wrongCredentials(name, known)
	}
	return nil, name, nil
}
