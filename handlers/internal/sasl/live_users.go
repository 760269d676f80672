package sasl

import (
	"bytes"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
)

// LiveUsers follows a users file through reloads, and ends the sessions that a reload
// leaves without their credentials. It is safe for concurrent use.
type LiveUsers struct {
	path    string
	current atomic.Pointer[Users]

	mutex    sync.Mutex // guards sessions, and is held to replace current
	sessions map[*Session]struct{}
}

// Session is a login that lasts for as long as its user's credentials stay the same.
type Session struct {
	User string

	revoke  func(why string)
	revoked atomic.Bool
}

// Revoked reports whether a reload has removed the user or changed its password.
func (s *Session) Revoked() bool { return s.revoked.Load() }

// NewLiveUsers returns users that must be read, by Prepare, before they serve.
func NewLiveUsers(path string) *LiveUsers {
	return &LiveUsers{path: path, sessions: map[*Session]struct{}{}}
}

// Prepare reads the file. What it has read takes effect when commit is called.
func (l *LiveUsers) Prepare() (commit func(), err error) {
	loaded, err := ReadUsers(l.path)
	if err != nil {
		return nil, err
	}
	return func() {
		for session, why := range l.replace(loaded) {
			session.revoke(why)
		}
	}, nil
}

func (l *LiveUsers) replace(next *Users) (revoked map[*Session]string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	previous, revoked := l.current.Swap(next), map[*Session]string{}
	for session := range l.sessions {
		if why := change(session.User, previous, next); why != "" {
			session.revoked.Store(true)
			revoked[session] = why
			delete(l.sessions, session)
		}
	}
	return revoked
}

// change says what has become of a user's credentials, or nothing if they are the same.
func change(user string, previous, next *Users) string {
	credentials, exists := next.Credentials[user]
	switch {
	case !exists:
		return "its user was removed"
	case !maps.EqualFunc(previous.Credentials[user], credentials, func(a, b credential) bool { return bytes.Equal(a.StoredKey, b.StoredKey) }):
		return "its password was changed"
	}
	return ""
}

// Load returns the users that were last committed.
func (l *LiveUsers) Load() *Users { return l.current.Load() }

// Open starts the session of a user that has proved its password against provedTo, which
// a reload may have replaced meanwhile. A later reload calls revoke, at most once.
func (l *LiveUsers) Open(user string, provedTo *Users, revoke func(why string)) (*Session, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if why := change(user, provedTo, l.Load()); why != "" {
		return nil, fmt.Errorf("%w: %s during the login of %q", errCredentials, why, user)
	}
	session := &Session{User: user, revoke: revoke}
	l.sessions[session] = struct{}{}
	return session, nil
}

// Close forgets a session.
func (l *LiveUsers) Close(session *Session) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.sessions, session)
}
