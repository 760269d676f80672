//go:build interop

package deploy

import (
	"cmp"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

const (
	release = "v1.2.3"
	nobody  = 65534
)

// cloneRelease commits the checkout as it stands to a new repository, tags that, and clones it by URL.
func cloneRelease(t *testing.T) string {
	git, origin, clone := program(t, "git", "git"), t.TempDir(), t.TempDir()
	for name := range strings.SplitSeq(run(t, checkout, nil, git, "ls-files", "-z", "--cached", "--others", "--exclude-standard"), "\x00") {
		info, err := os.Stat(filepath.Join(checkout, name))
		if name == "" || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		harness.Must(t, err)
		harness.Must(t, os.MkdirAll(filepath.Join(origin, filepath.Dir(name)), 0o700))
		harness.Must(t, os.WriteFile(filepath.Join(origin, name), []byte(shipped(t, name)), info.Mode()))
	}
	for _, arguments := range [][]string{
		{"init"}, {"add", "."},
		{"-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Release"},
		{"tag", release}, {"clone", "file://" + origin, clone},
	} {
		run(t, origin, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull}, git, arguments...)
	}
	return clone
}

// A home belongs to a user who is not root: this one, or else nobody.
type home string

// newHome does not use t.TempDir, whose parent is closed to other users.
func newHome(t *testing.T) home {
	directory, err := os.MkdirTemp("", "headgate-home-")
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, os.RemoveAll(directory)) })
	if os.Getuid() == 0 {
		harness.Must(t, os.Chown(directory, nobody, nobody))
	}
	return home(directory)
}

// command runs at home, as its user, with no variable that could lead to Go or the checkout.
func (h home) command(t *testing.T, name string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(within(t), name, arguments...)
	command.Dir, command.Env = string(h), []string{"HOME=" + string(h)}
	command.SysProcAttr = cmp.Or(harness.DieWithTheTest(), &syscall.SysProcAttr{})
	if os.Getuid() == 0 {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return command
}

// expectWorkingRelease runs binary at home, and has it serve itself and kcat.
func (h home) expectWorkingRelease(t *testing.T, binary string) {
	harness.ExpectText(t, output(t, h.command(t, binary, "version")), "headgate "+release+" ")
	if runtime.GOOS == "linux" {
		file, err := elf.Open(binary)
		harness.Must(t, err)
		if slices.ContainsFunc(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }) {
			t.Error("the binary is not static")
		}
		harness.Must(t, file.Close())
	}

	address := harness.Loopback(harness.FreePorts(t, 1))
	serve := h.command(t, binary, "serve", "--listeners=PLAINTEXT://"+address, "--http-listen=127.0.0.1:0")
	server := newBackground(t, serve)
	harness.Must(t, serve.Start())
	server.waitForLog(`"message":"serving"`)

	produce := h.command(t, binary, "produce", "-b", address, "-t", "orders")
	produce.Stdin = strings.NewReader("tea\ncoffee\n")
	output(t, produce)
	if got := output(t, h.command(t, program(t, "kcat", "kcat"), "-C", "-b", address, "-t", "orders", "-e", "-q")); got != "tea\ncoffee\n" {
		t.Errorf("kcat read %q", got)
	}
	harness.Must(t, serve.Process.Signal(syscall.SIGTERM))
	harness.Must(t, serve.Wait())

	data, err := os.Stat(filepath.Join(string(h), "data"))
	harness.Must(t, err)
	if owner, ok := data.Sys().(*syscall.Stat_t); !ok || owner.Uid == 0 {
		t.Error("the server ran as root")
	}
}

func TestReleasesServeWithoutTheCheckoutAndWithoutRoot(t *testing.T) {
	clone, makeProgram := cloneRelease(t), program(t, "make", "make")
	installed, unpacked := newHome(t), newHome(t)
	run(t, clone, []string{"GOBIN=" + string(installed)}, makeProgram, "install")
	// The other platforms differ only in GOOS and GOARCH, and each would cost minutes.
	run(t, clone, nil, makeProgram, "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)

	name := fmt.Sprintf("headgate-%s-%s-%s", release, runtime.GOOS, runtime.GOARCH)
	archive, err := os.ReadFile(filepath.Join(clone, "dist", name+".tar.gz"))
	harness.Must(t, err)
	sums, err := os.ReadFile(filepath.Join(clone, "dist", "SHA256SUMS"))
	harness.Must(t, err)
	if want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name); string(sums) != want {
		t.Errorf("SHA256SUMS is %q, want %q", sums, want)
	}
	run(t, string(unpacked), nil, "tar", "-xzpf", filepath.Join(clone, "dist", name+".tar.gz"))
	harness.Must(t, os.RemoveAll(clone))

	t.Run("make install", func(t *testing.T) {
		installed.expectWorkingRelease(t, filepath.Join(string(installed), "headgate"))
	})
	t.Run("make dist", func(t *testing.T) {
		unpacked.expectWorkingRelease(t, filepath.Join(string(unpacked), name, "headgate"))
		for _, file := range []string{"deploy/headgate.service", "docs/deployment.md"} {
			if output(t, unpacked.command(t, "cat", filepath.Join(name, file))) != shipped(t, file) {
				t.Errorf("%s differs in the archive", file)
			}
		}
	})
}
