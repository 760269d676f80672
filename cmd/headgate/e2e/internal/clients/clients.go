// Package clients gives tests the Kafka clients that are not Go libraries of this module.
//
// Each is installed on first use, at a pinned version, into a cache outside the checkout: headgate/clients
// under the user's cache directory, or the directory that HEADGATE_CLIENT_CACHE names. Test processes may
// share the cache. A program that is missing fails the test and says how to install it.
package clients

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The pinned clients, as pip and npm spell them.
const (
	ConfluentKafka = "confluent-kafka==2.16.2"
	KafkaPython    = "kafka-python==3.0.13"
	KafkaPython2   = "kafka-python==2.0.2" // sends Metadata 0 and SaslHandshake 0; needs Python 3.11 or older
	KafkaJS        = "kafkajs@2.2.4"
)

const installTimeout = 5 * time.Minute

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("this test needs %s: install it with the system's package manager (apt-get or brew): %v", name, err)
	}
	return path
}

// Python returns the path of an interpreter that can import the given requirement and no other client.
func Python(t testing.TB, requirement string) string {
	t.Helper()
	python := Program(t, "python3")
	directory := installed(t, requirement, func(directory string) error {
		if err := run("", python, "-m", "venv", "--without-pip", directory); err != nil {
			return err
		}
		return run("", python, "-m", "pip", "--python", filepath.Join(directory, "bin", "python"),
			"install", "--quiet", "--disable-pip-version-check", requirement)
	})
	return filepath.Join(directory, "bin", "python")
}

// NodeModules returns a value for NODE_PATH under which node can require the given npm package.
func NodeModules(t testing.TB, specifier string) string {
	t.Helper()
	npm := Program(t, "npm")
	directory := installed(t, specifier, func(directory string) error {
		return run("", npm, "install", "--prefix", directory, "--no-audit", "--no-fund", "--ignore-scripts", specifier)
	})
	return filepath.Join(directory, "node_modules")
}

// installed returns the cache's directory for name, after filling it if no earlier run finished doing so.
func installed(t testing.TB, name string, install func(directory string) error) string {
	t.Helper()
	root, err := cacheRoot()
	if err != nil {
		t.Fatalf("find the client cache (set HEADGATE_CLIENT_CACHE): %v", err)
	}
	directory := filepath.Join(root, strings.NewReplacer("==", "-", "@", "-", "/", "-").Replace(name))
	if err := installOnce(directory, install); err != nil {
		t.Fatalf("install %s into %s: %v", name, directory, err)
	}
	return directory
}

func cacheRoot() (string, error) {
	root := os.Getenv("HEADGATE_CLIENT_CACHE")
	if root == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		root = filepath.Join(cache, "headgate", "clients")
	}
	return root, os.MkdirAll(root, 0o755)
}

// installOnce works in place under a lock, not by renaming, because a virtual environment records its own path.
func installOnce(directory string, install func(directory string) error) (err error) {
	lock, err := os.OpenFile(directory+".lock", os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	marker := filepath.Join(directory, ".complete")
	if _, err := os.Stat(marker); err == nil {
		return nil
	}
	if err := os.RemoveAll(directory); err != nil {
		return err
	}
	if err := install(directory); err != nil {
		return err
	}
	return os.WriteFile(marker, nil, 0o644)
}

func run(directory, program string, arguments ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), installTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, arguments...)
	command.Dir = directory
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
