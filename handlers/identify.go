package handlers

import (
	"crypto/tls"
	"errors"
	"fmt"

	"github.com/headgate-kafka/headgate/handlers/internal/sasl"
)

// Identify returns the principal that the listener would give a client with this handshake, user and password. It is for
// a caller that does not speak Kafka's protocol. It hashes the password, which takes milliseconds. It never
// returns [Anonymous], and its error is fit to show to that caller.
func (l *Listener) Identify(handshake tls.ConnectionState, user, password string) (principal string, err error) {
	switch {
	case l.SASL == nil && len(handshake.VerifiedChains) == 0:
		return "", fmt.Errorf("listener %s knows its clients by their certificates, and has verified none", l.Name)
	case l.SASL == nil:
		user, err = sasl.Subject(handshake.VerifiedChains[0][0].RawSubject)
	case l.SASL.Users == nil:
		return "", fmt.Errorf("listener %s has no users file to check a password against", l.Name)
	case user == "":
		return "", fmt.Errorf("listener %s needs a user and a password", l.Name)
	default:
		_, user, err = sasl.Begin(sasl.Plain, (*sasl.LiveUsers)(l.SASL.Users).Load).Step([]byte("\x00" + user + "\x00" + password))
	}
	if err != nil {
		return "", errors.New(sasl.ClientMessage(err))
	}
	return "User:" + user, nil
}
