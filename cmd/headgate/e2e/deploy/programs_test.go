//go:build interop

package deploy

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// within allows for a build on an empty cache.
func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 8*harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// program finds a program, also in /usr/sbin, which is not on an ordinary user's path.
func program(t *testing.T, name, debianPackage string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is missing: apt-get install %s", name, debianPackage)
	return ""
}

// run runs a command in a directory, with additional variables, and returns all that it wrote.
func run(t *testing.T, directory string, variables []string, name string, arguments ...string) string {
	t.Helper()
	command := exec.CommandContext(within(t), name, arguments...)
	command.Dir, command.Env = directory, append(os.Environ(), variables...)
	return output(t, command)
}

func output(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	written, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(command.Args, " "), err, written)
	}
	return string(written)
}

// background is a process that runs until it is waited for or the test ends.
type background struct {
	t    *testing.T
	path string // of its output
}

// newBackground sends the output of a command that is yet to start to a file.
func newBackground(t *testing.T, command *exec.Cmd) background {
	b := background{t, harness.WriteFile(t, "output", "")}
	file, err := os.OpenFile(b.path, os.O_WRONLY|os.O_APPEND, 0)
	harness.Must(t, err)
	command.Stdout, command.Stderr = file, file
	t.Cleanup(func() {
		if command.Process != nil {
			_ = command.Process.Kill() // It may have exited already.
			_ = command.Wait()
		}
		_ = file.Close()
		if log := b.log(); t.Failed() {
			t.Logf("the output of %s ends with:\n%s", command.Path, log[max(0, len(log)-8<<10):])
		}
	})
	return b
}

func (b background) log() string {
	content, err := os.ReadFile(b.path)
	harness.Must(b.t, err)
	return string(content)
}

func (b background) waitForLog(fragment string) {
	b.t.Helper()
	harness.Eventually(b.t, fragment, func() bool { return strings.Contains(b.log(), fragment) })
}
