package sasl

import "sync/atomic"

// LiveUsers follows a users file through reloads. It is safe for concurrent use.
type LiveUsers struct {
	path    string
	current atomic.Pointer[Users]
}

// NewLiveUsers returns users that must be read, by Prepare, before they serve.
func NewLiveUsers(path string) *LiveUsers { return &LiveUsers{path: path} }

// Prepare reads the file. What it has read takes effect when commit is called.
func (l *LiveUsers) Prepare() (commit func(), err error) {
	loaded, err := ReadUsers(l.path)
	if err != nil {
		return nil, err
	}
	return func() { l.current.Store(loaded) }, nil
}

// Load returns the users that were last committed.
func (l *LiveUsers) Load() *Users { return l.current.Load() }
