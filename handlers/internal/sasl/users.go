package sasl

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	usersFormat = 1

	// The range of iterations that Kafka's clients accept.
	minIterations, maxIterations = 4096, 16384

	saltBytes     = 24
	decoyKeyBytes = 32
	maxNameBytes  = 255
)

// Users is the content of a users file. Once it serves logins, it is not changed.
type Users struct {
	Format int `json:"format"`
	// Iterations is the same for all, so that it cannot tell a user from a decoy.
	Iterations int `json:"iterations"`
	// DecoyKey yields the salts of unknown names. It is in the file so that they
	// stay the same across restarts, reloads and replicas, as real salts do.
	DecoyKey []byte `json:"decoy_key"`
	// Credentials are by name, then by SCRAM mechanism.
	Credentials map[string]map[string]credential `json:"users"`
}

type credential struct {
	Salt      []byte `json:"salt"`
	StoredKey []byte `json:"stored_key"`
	ServerKey []byte `json:"server_key"`
}

// NewUsers returns an empty set of users.
func NewUsers() *Users {
	return &Users{
		Format:      usersFormat,
		Iterations:  minIterations,
		DecoyKey:    randomBytes(decoyKeyBytes),
		Credentials: make(map[string]map[string]credential),
	}
}

// Set adds a user, or changes its password.
func (u *Users) Set(name, password string) error {
	if err := checkName(name); err != nil {
		return err
	}
	if password == "" || strings.ContainsRune(password, 0) {
		return errors.New("a password must not be empty or hold a NUL byte")
	}
	credentials := make(map[string]credential, len(hashes))
	for mechanism := range hashes {
		derived, err := deriveCredential(mechanism, password, randomBytes(saltBytes), u.Iterations)
		if err != nil {
			return err
		}
		credentials[mechanism] = derived
	}
	u.Credentials[name] = credentials
	return nil
}

// Remove removes a user.
func (u *Users) Remove(name string) error {
	if _, ok := u.Credentials[name]; !ok {
		return fmt.Errorf("there is no user %q", name)
	}
	delete(u.Credentials, name)
	return nil
}

// lookUp makes the decoy for a known name too, so that both take as long.
func (u *Users) lookUp(name, mechanism string) (stored credential, known bool) {
	newHash := hashes[mechanism]
	decoyKey := make([]byte, newHash().Size()) // no password hashes to it
	decoy := credential{Salt: sign(newHash, u.DecoyKey, name)[:saltBytes], StoredKey: decoyKey, ServerKey: decoyKey}
	if stored, known = u.Credentials[name][mechanism]; known {
		return stored, true
	}
	return decoy, false
}

func (u *Users) check() error {
	switch {
	case u.Format != usersFormat:
		return fmt.Errorf("the format is %d, and this version of Headgate reads only %d", u.Format, usersFormat)
	case u.Iterations < minIterations || u.Iterations > maxIterations:
		return fmt.Errorf("iterations is %d, and must be from %d to %d", u.Iterations, minIterations, maxIterations)
	case len(u.DecoyKey) != decoyKeyBytes:
		return fmt.Errorf("decoy_key must have %d bytes", decoyKeyBytes)
	case u.Credentials == nil:
		return errors.New(`"users" is missing`)
	}
	for name, credentials := range u.Credentials {
		if err := checkName(name); err != nil {
			return err
		}
		for mechanism, newHash := range hashes {
			stored, size := credentials[mechanism], newHash().Size()
			if len(stored.Salt) != saltBytes || len(stored.StoredKey) != size || len(stored.ServerKey) != size {
				return fmt.Errorf("the %s credential of %q is missing or damaged", mechanism, name)
			}
		}
	}
	return nil
}

func checkName(name string) error {
	switch {
	case name == "" || len(name) > maxNameBytes:
		return fmt.Errorf("a user name must have from 1 to %d bytes", maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("a user name must be UTF-8, without control characters")
	case name == "ANONYMOUS":
		return errors.New("ANONYMOUS is the name of clients that have not logged in")
	}
	return nil
}

func randomBytes(n int) []byte {
	bytes := make([]byte, n)
	_, _ = rand.Read(bytes) // documented never to fail
	return bytes
}
