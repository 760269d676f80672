// Package harness runs the real headgate binary for end-to-end tests. Everything
// that it starts listens on loopback and is ended when the test ends.
//
// When the tests run under the race detector, so does the binary, and a race in
// it fails the test. The poison build tag carries over in the same way.
//
// To test another build, such as a release or a package, put its absolute path
// in the environment variable TEST_HEADGATE_BINARY.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

var (
	plainBinary   = sync.OnceValues(func() (string, error) { return build(nil) })
	checkedBinary = sync.OnceValues(func() (string, error) { return build(checkingFlags()) })
)

// checkingFlags returns the checks that the running test was built with.
func checkingFlags() []string {
	var flags []string
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-race" && setting.Value == "true" {
				flags = append(flags, "-race")
			}
			if setting.Key == "-tags" && slices.Contains(strings.Split(setting.Value, ","), "poison") {
				flags = append(flags, "-tags=poison")
			}
		}
	}
	return flags
}

// Binary returns the path of the headgate binary, building it on first use.
func Binary(t testing.TB) string {
	t.Helper()
	return binary(t, false)
}

func binary(t testing.TB, withoutRace bool) string {
	t.Helper()
	if path := os.Getenv("TEST_HEADGATE_BINARY"); path != "" {
		return path
	}
	built := checkedBinary
	if withoutRace {
		built = plainBinary
	}
	path, err := built()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build writes to a fixed path so that all test packages share one link step.
func build(flags []string) (string, error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(module)))
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	directory := filepath.Join(root, "bin", "e2e", "build"+strings.Join(flags, ""))
	if err := os.MkdirAll(directory, 0o750); err != nil {
		return "", err
	}
	lock, err := lockFile(filepath.Join(directory, "lock"), unix.LOCK_EX)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()

	path := filepath.Join(directory, "headgate")
	command := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags, []string{"./cmd/headgate"})...)
	command.Dir = root
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building headgate: %w\n%s", err, output)
	}
	return path, nil
}

// dependOnSources stats every source file. Go's test cache knows only the files
// that a test touched, and would otherwise repeat a result from an older binary.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && (entry.Name() == "bin" || entry.Name()[0] == '.'):
			return filepath.SkipDir
		case strings.HasSuffix(path, ".go"):
			_, err = os.Stat(path)
		}
		return err
	})
}

// lockFile takes a lock that other processes see, until the file is closed.
func lockFile(path string, how int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Flock(int(file.Fd()), how)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Command is one run of headgate that ends by itself.
type Command struct {
	Arguments   []string
	Environment []string // NAME=value
	Stdin       string
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs headgate with arguments until it exits.
func Run(t testing.TB, arguments ...string) Result {
	t.Helper()
	return Command{Arguments: arguments}.Run(t)
}

// Run runs the command in an empty directory until it exits.
func (c Command) Run(t testing.TB) Result {
	t.Helper()
	path := Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	command := exec.CommandContext(ctx, path, c.Arguments...)
	command.Dir, command.Env = t.TempDir(), environment(c.Environment)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(c.Stdin), &stdout, &stderr
	err := command.Run()
	if ctx.Err() != nil || (err != nil && !errors.As(err, new(*exec.ExitError))) {
		t.Fatalf("headgate %s: %v\n%s", strings.Join(c.Arguments, " "), errors.Join(ctx.Err(), err), &stderr)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: command.ProcessState.ExitCode()}
}

// environment keeps the developer's own settings out of the tests, and the race
// detector from sleeping for a second at every exit.
func environment(extra []string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "HEADGATE_") })
	return slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0"}, extra)
}
