package client

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/xdg-go/scram"

	"github.com/headgate-kafka/headgate/wire"
)

// loginCorrelationID is the correlation id of every request that a [Login] makes. Like Kafka's own client, it comes
// from the top of the range, which ordinary requests leave alone.
const loginCorrelationID int32 = math.MaxInt32

const (
	// loginVersion is the version of SaslHandshake and SaslAuthenticate. It is the first to carry a session's
	// lifetime, and every Kafka since 2.2 takes it, so a login needs no ApiVersions.
	loginVersion = 1
	// maxScramIterations bounds the hashing that a broker can demand. Kafka's own tools stop at 16,384.
	maxScramIterations = 1 << 20
)

// Credentials are a SASL mechanism, a user and a password. They are safe for concurrent use, and worth sharing:
// they remember SCRAM's salted key, so only the first login pays for it.
type Credentials struct {
	mechanism, user string
	plain           func() []byte // PLAIN's only token; a function, so that no printing of the struct can show it
	scram           *scram.Client // nil for PLAIN
}

// NewCredentials returns credentials for PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
func NewCredentials(mechanism, user, password string) (*Credentials, error) {
	if user == "" || password == "" {
		return nil, errors.New("a SASL login needs a user and a password")
	}
	if strings.ContainsRune(user+password, 0) {
		return nil, errors.New("a SASL user or password cannot hold a NUL byte")
	}
	c := &Credentials{mechanism: strings.ToUpper(mechanism), user: user}
	var err error
	// Kafka hashes the password as it was typed, without SASLprep.
	switch c.mechanism {
	case "PLAIN":
		c.plain = func() []byte { return []byte("\x00" + user + "\x00" + password) }
	case "SCRAM-SHA-256":
		c.scram, err = scram.SHA256.NewClientUnprepped(user, password, "")
	case "SCRAM-SHA-512":
		c.scram, err = scram.SHA512.NewClientUnprepped(user, password, "")
	default:
		err = fmt.Errorf("SASL mechanism %q is not one of PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512", mechanism)
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// User returns the name to log in with.
func (c *Credentials) User() string { return c.user }

// String names the user and the mechanism, and never the password.
func (c *Credentials) String() string { return fmt.Sprintf("%q with %s", c.user, c.mechanism) }

// A Login is one SASL exchange, the first on a connection or a renewal. It does no I/O: its owner writes each frame
// that it returns, and hands it each response. Nothing else may be in flight on the connection meanwhile.
type Login struct {
	credentials  *Credentials
	formatter    *kmsg.RequestFormatter
	conversation *scram.ClientConversation // nil for PLAIN
	tokens       int                       // how many have been sent
	lifetime     time.Duration
}

// NewLogin begins a login, and returns the first frame to write, length prefix included.
func (c *Credentials) NewLogin(clientID string) (*Login, []byte) {
	l := &Login{credentials: c, formatter: kmsg.NewRequestFormatter(kmsg.FormatterClientID(clientID))}
	if c.scram != nil {
		l.conversation = c.scram.NewConversation()
	}
	return l, l.frame(&kmsg.SASLHandshakeRequest{Version: loginVersion, Mechanism: c.mechanism})
}

// Slow reports whether the next Step may hash the password, which takes milliseconds and so belongs off a loop.
func (l *Login) Slow() bool { return l.conversation != nil && l.tokens == 1 }

// Step takes the response to the last frame, without its length prefix, and returns the next frame to write, with
// one. It returns no frame and no error when the login has succeeded. Errors wrap [ErrLogin]. It keeps no part of
// the response.
func (l *Login) Step(response []byte) ([]byte, error) {
	token, err := l.nextToken(response)
	if err != nil {
		return nil, fmt.Errorf("%w as %v: %w", ErrLogin, l.credentials, err)
	}
	if token == nil {
		return nil, nil
	}
	l.tokens++
	return l.frame(&kmsg.SASLAuthenticateRequest{Version: loginVersion, SASLAuthBytes: token}), nil
}

// RenewAfter returns how long after its success the login should be repeated: 85 to 95% of the session's lifetime,
// or zero if the session does not expire. Kafka checks only when a request arrives, so it is enough to renew before
// the first request after that time.
func (l *Login) RenewAfter() time.Duration {
	return between(l.lifetime/100*85, l.lifetime/100*95)
}

func (l *Login) frame(request kmsg.Request) []byte {
	return l.formatter.AppendRequest(nil, request, loginCorrelationID)
}

func (l *Login) nextToken(response []byte) ([]byte, error) {
	if len(response) < 4 || int32(binary.BigEndian.Uint32(response)) != loginCorrelationID {
		return nil, errors.New("the broker answered some other request")
	}
	var challenge string
	var err error
	if l.tokens == 0 {
		err = checkHandshake(response[4:])
	} else {
		challenge, err = l.readChallenge(response[4:])
	}
	switch {
	case err != nil:
		return nil, err
	case l.conversation != nil:
		return l.nextScramToken(challenge)
	case l.tokens == 0:
		return l.credentials.plain(), nil
	}
	return nil, nil
}

func checkHandshake(body []byte) error {
	response := kmsg.SASLHandshakeResponse{Version: loginVersion}
	if err := wire.Decode(&response, body); err != nil {
		return fmt.Errorf("malformed SaslHandshake response: %w", err)
	}
	switch wire.ErrorCode(response.ErrorCode) {
	case wire.None:
		return nil
	case wire.UnsupportedSASLMechanism:
		return fmt.Errorf("the broker offers only %s", strings.Join(response.SupportedMechanisms, ", "))
	case wire.IllegalSASLState:
		return errors.New("the broker expects no SASL login on this port")
	}
	return wire.ErrorCode(response.ErrorCode)
}

func (l *Login) readChallenge(body []byte) (string, error) {
	response := kmsg.SASLAuthenticateResponse{Version: loginVersion}
	if err := wire.Decode(&response, body); err != nil {
		return "", fmt.Errorf("malformed SaslAuthenticate response: %w", err)
	}
	if response.ErrorCode != 0 {
		if response.ErrorMessage != nil && *response.ErrorMessage != "" {
			return "", errors.New(*response.ErrorMessage)
		}
		return "", wire.ErrorCode(response.ErrorCode)
	}
	const longest = math.MaxInt64 / int64(time.Millisecond)
	l.lifetime = time.Duration(min(max(response.SessionLifetimeMillis, 0), longest)) * time.Millisecond
	return string(response.SASLAuthBytes), nil
}

func (l *Login) nextScramToken(challenge string) ([]byte, error) {
	if l.Slow() {
		for field := range strings.SplitSeq(challenge, ",") {
			if count, found := strings.CutPrefix(field, "i="); found {
				if n, err := strconv.Atoi(count); err != nil || n > maxScramIterations {
					return nil, fmt.Errorf("the broker demands %q SCRAM iterations; the limit is %d", count, maxScramIterations)
				}
			}
		}
	}
	// The last step checks the broker's signature: one that does not know the password fails here.
	token, err := l.conversation.Step(challenge)
	if err != nil || l.conversation.Done() {
		return nil, err
	}
	return []byte(token), nil
}
