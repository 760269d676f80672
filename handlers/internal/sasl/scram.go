package sasl

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"strings"
)

// maxSCRAMTokenBytes bounds what a conversation keeps between its two steps.
const maxSCRAMTokenBytes = 4 << 10

var hashes = map[string]func() hash.Hash{SCRAMSHA256: sha256.New, SCRAMSHA512: sha512.New}

var (
	errMalformedSCRAM = errors.New("malformed SCRAM message")
	unescapeName      = strings.NewReplacer("=2C", ",", "=3D", "=")
)

// scram is written here because xdg-go/scram's server turns away librdkafka
// before 2.6.1, and so most copies of kcat: see the nonce in final.
type scram struct {
	mechanism string
	users     func() *Users

	// Set by the first step.
	name       string
	gs2Header  string
	nonce      string // the client's, then ours
	transcript string // both first messages
}

func (s *scram) Step(token []byte) (challenge []byte, user string, err error) {
	if len(token) > maxSCRAMTokenBytes {
		return nil, "", fmt.Errorf("%w: its %d bytes are over the limit of %d", errMalformedSCRAM, len(token), maxSCRAMTokenBytes)
	}
	if s.transcript == "" {
		challenge, err = s.first(string(token))
		return challenge, "", err
	}
	if challenge, err = s.final(string(token)); err != nil {
		return nil, "", err
	}
	return challenge, s.name, nil
}

// first takes "n,[a=authorization id],n=name,r=nonce[,extensions]".
func (s *scram) first(message string) ([]byte, error) {
	fields := strings.Split(message, ",")
	if len(fields) < 4 {
		return nil, errMalformedSCRAM
	}
	if fields[0] != "n" && fields[0] != "y" {
		return nil, errors.New("SCRAM channel binding is not supported")
	}
	name, hasName := strings.CutPrefix(fields[2], "n=")
	clientNonce, hasNonce := strings.CutPrefix(fields[3], "r=")
	if !hasName || !hasNonce || name == "" || clientNonce == "" {
		return nil, errMalformedSCRAM
	}
	if fields[1] != "" && fields[1] != "a="+name {
		return nil, errAuthorizationID
	}
	s.name = unescapeName.Replace(name)
	s.gs2Header = fields[0] + "," + fields[1] + ","
	s.nonce = clientNonce + rand.Text()

	users := s.users()
	stored, _ := users.lookUp(s.name, s.mechanism)
	challenge := fmt.Sprintf("r=%s,s=%s,i=%d", s.nonce, base64.StdEncoding.EncodeToString(stored.Salt), users.Iterations)
	s.transcript = message[len(s.gs2Header):] + "," + challenge
	return []byte(challenge), nil
}

// final takes "c=header,r=nonce[,extensions],p=proof".
func (s *scram) final(message string) ([]byte, error) {
	signed, encodedProof, hasProof := strings.Cut(message, ",p=")
	proof, err := base64.StdEncoding.DecodeString(encodedProof)
	fields := strings.Split(signed, ",")
	if !hasProof || err != nil || len(fields) < 2 || fields[0] != "c="+base64.StdEncoding.EncodeToString([]byte(s.gs2Header)) {
		return nil, errMalformedSCRAM
	}
	// librdkafka before 2.6.1 puts its own nonce in front once more. Kafka allows
	// that too. It is safe, because our half is still under the proof.
	if nonce, ok := strings.CutPrefix(fields[1], "r="); !ok || !strings.HasSuffix(nonce, s.nonce) {
		return nil, errors.New("the SCRAM nonce is not the one that was sent")
	}
	newHash := hashes[s.mechanism]
	stored, known := s.users().lookUp(s.name, s.mechanism)
	transcript := s.transcript + "," + signed
	clientKey := sign(newHash, stored.StoredKey, transcript)
	if len(proof) != len(clientKey) {
		return nil, errMalformedSCRAM
	}
	subtle.XORBytes(clientKey, clientKey, proof)
	if !hmac.Equal(digest(newHash, clientKey), stored.StoredKey) || !known {
		return nil, wrongCredentials(s.name, known)
	}
	return base64.StdEncoding.AppendEncode([]byte("v="), sign(newHash, stored.ServerKey, transcript)), nil
}

func deriveCredential(mechanism, password string, salt []byte, iterations int) (credential, error) {
	newHash := hashes[mechanism]
	salted, err := pbkdf2.Key(newHash, password, salt, iterations, newHash().Size())
	if err != nil {
		return credential{}, fmt.Errorf("hash the password: %w", err)
	}
	return credential{
		Salt:      salt,
		StoredKey: digest(newHash, sign(newHash, salted, "Client Key")),
		ServerKey: sign(newHash, salted, "Server Key"),
	}, nil
}

func sign(newHash func() hash.Hash, key []byte, message string) []byte {
	mac := hmac.New(newHash, key)
	mac.Write([]byte(message))
	return mac.Sum(nil)
}

func digest(newHash func() hash.Hash, data []byte) []byte {
	hasher := newHash()
	hasher.Write(data)
	return hasher.Sum(nil)
}
