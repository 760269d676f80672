package sasl

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxUsersFileBytes holds about 50,000 users.
	maxUsersFileBytes = 32 << 20
	// pipePatience is how long a users file that is a pipe may take to arrive.
	pipePatience = 30 * time.Second
)

var errTooLarge = fmt.Errorf("it is too large: the limit is %d MiB", maxUsersFileBytes>>20)

// ReadUsers reads a users file.
func ReadUsers(path string) (*Users, error) {
	content, err := readWithinLimit(path)
	if err != nil {
		return nil, fmt.Errorf("read the users file: %w", err)
	}
	users, err := parseUsers(content)
	if err != nil {
		return nil, fmt.Errorf("users file %s: %w", path, err)
	}
	return users, nil
}

func readWithinLimit(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a named pipe would wait for a writer for ever
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()                    // only read
	_ = file.SetReadDeadline(time.Now().Add(pipePatience)) // a regular file takes none, and needs none
	tooLarge := &fs.PathError{Op: "read", Path: path, Err: errTooLarge}
	if info, err := file.Stat(); err == nil && info.Size() > maxUsersFileBytes {
		return nil, tooLarge
	}
	content, err := io.ReadAll(io.LimitReader(file, maxUsersFileBytes+1))
	if len(content) > maxUsersFileBytes {
		return nil, tooLarge
	}
	return content, err
}

func parseUsers(content []byte) (*Users, error) {
	var users Users
	content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content) // The decoders replace what is invalid.
	if err := json.Unmarshal(content, &users); err != nil || users.Format == 0 {
		// The decoder's own errors quote the input, which may be a file of passwords.
		const advice = "not in the form that `headgate config add-user` writes"
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("%s: invalid JSON at byte %d", advice, syntax.Offset)
		}
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("%s: a value of the wrong type before byte %d", advice, mismatch.Offset)
		}
		return nil, errors.New(advice)
	}
	if err := users.check(); err != nil {
		return nil, err
	}
	return &users, nil
}

// UpdateUsers applies a change to a users file, which may be missing or empty.
// A reader sees the old file or the new one, and concurrent updates take turns.
func UpdateUsers(path string, change func(*Users) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // replace the file, not the link to it
	}
	// The lock is on the directory, because the file is about to be replaced.
	directory, err := os.Open(filepath.Dir(path))
	if err != nil {
		return fmt.Errorf("open the directory of the users file: %w", err)
	}
	defer func() { _ = directory.Close() }() // only read; closing unlocks it
	if err := syscall.Flock(int(directory.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", directory.Name(), err)
	}

	users := NewUsers()
	old, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("read the users file: %w", err)
	case !old.Mode().IsRegular():
		return fmt.Errorf("users file %s is not a regular file", path)
	case old.Size() > 0:
		if users, err = ReadUsers(path); err != nil {
			return err
		}
	}
	if err := change(users); err != nil {
		return err
	}
	if err := replace(path, users, old); err != nil {
		return fmt.Errorf("write the users file: %w", err)
	}
	return directory.Sync()
}

// replace keeps the owner and mode of the old file, if there is one, so that a
// server that could read it still can after root has added a user.
func replace(path string, users *Users, old fs.FileInfo) (err error) {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*") // mode 0600
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			_, _ = file.Close(), os.Remove(file.Name()) // the first error is the one to report
		}
	}()
	if old != nil {
		owner := old.Sys().(*syscall.Stat_t)
		if err := errors.Join(file.Chown(int(owner.Uid), int(owner.Gid)), file.Chmod(old.Mode().Perm())); err != nil {
			return err
		}
	}
	content, err := json.MarshalIndent(users, "", "  ")
	if err != nil {
		return err
	}
	if len(content) >= maxUsersFileBytes {
		return errTooLarge
	}
	_, err = file.Write(append(content, '\n'))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
