package handlers

import "github.com/headgate-kafka/headgate/handlers/internal/sasl"

// Users is a users file in memory. It holds salted hashes, never a password,
// and is safe for concurrent use.
type Users sasl.LiveUsers

// LoadUsers reads a file that [AddUser] wrote.
func LoadUsers(path string) (*Users, error) {
	users := (*Users)(sasl.NewLiveUsers(path))
	commit, err := users.PrepareReload()
	if err != nil {
		return nil, err
	}
	commit()
	return users, nil
}

// PrepareReload reads the file again. What it has read takes effect when commit
// is called, so that a caller can change several things or none. Commit closes the
// connections of users that are gone or whose password has changed.
func (u *Users) PrepareReload() (commit func(), err error) { return (*sasl.LiveUsers)(u).Prepare() }

// AddUser adds a user to a users file, or changes the user's password. It
// creates a missing file, readable by its owner alone.
func AddUser(path, name, password string) error {
	return sasl.UpdateUsers(path, func(users *sasl.Users) error { return users.Set(name, password) })
}

// RemoveUser removes a user from a users file.
func RemoveUser(path, name string) error {
	return sasl.UpdateUsers(path, func(users *sasl.Users) error { return users.Remove(name) })
}
