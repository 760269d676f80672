//go:build interop

package applications

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/clients"
)

// A driver turns the common arguments, which doc.go gives, into one client's command.
type driver func(t *testing.T, arguments ...string) *exec.Cmd

func program(environment []string, words ...string) driver {
	return func(t *testing.T, arguments ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), words[0], slices.Concat(words[1:], arguments)...)
		command.Env = append(os.Environ(), environment...)
		return command
	}
}

func javaTool(t *testing.T, class, address string, arguments ...string) *exec.Cmd {
	t.Helper()
	command, err := kafka.Command(t.Context(), class, append([]string{"--bootstrap-server", address}, arguments...)...)
	if err != nil {
		t.Fatal(err)
	}
	return command.Cmd
}

func javaConsole(*testing.T) driver {
	return func(t *testing.T, arguments ...string) *exec.Cmd {
		address, topic := arguments[1], arguments[2]
		if arguments[0] == "produce" {
			return javaTool(t, kafka.ConsoleProducer, address, "--topic", topic, "--reader-property", "parse.key=true")
		}
		return javaTool(t, kafka.ConsoleConsumer, address, "--topic", topic, "--group", arguments[3], "--from-beginning")
	}
}

func kcatCommand(t *testing.T, address string, arguments ...string) *exec.Cmd {
	t.Helper()
	return program(nil, clients.Program(t, "kcat"), "-b", address)(t, arguments...)
}

func kcat(*testing.T) driver {
	return func(t *testing.T, arguments ...string) *exec.Cmd {
		address, topic := arguments[1], arguments[2]
		if arguments[0] == "produce" {
			return kcatCommand(t, address, "-P", "-t", topic, "-K", "\t")
		}
		// -u prints at once, and -E keeps kcat from exiting while its only broker is down.
		return kcatCommand(t, address, "-u", "-E", "-X", "auto.offset.reset=earliest", "-G", arguments[3], topic)
	}
}

func python(requirement, script string, words ...string) func(*testing.T) driver {
	return func(t *testing.T) driver {
		return program(nil, append([]string{clients.Python(t, requirement), filepath.Join("testdata", script)}, words...)...)
	}
}

func kafkaJS(t *testing.T) driver {
	return program([]string{"NODE_PATH=" + clients.NodeModules(t, clients.KafkaJS)}, clients.Program(t, "node"), "testdata/kafkajs.js")
}

// goProgram builds testdata/NAME with this module's version of its library or, if one is given, with the older version
// that a module under testdata/modules pins.
func goProgram(name, oldVersion string) func(*testing.T) driver {
	return func(t *testing.T) driver {
		t.Helper()
		binary := filepath.Join(t.TempDir(), name)
		build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, ".")
		build.Dir = filepath.Join("testdata", name)
		source := readFile(t, filepath.Join(build.Dir, "main.go"))
		if oldVersion != "" {
			build.Dir = t.TempDir()
			module := filepath.Join("testdata", "modules", name+"-"+oldVersion)
			if err := os.CopyFS(build.Dir, os.DirFS(module)); err != nil {
				t.Fatal(err)
			}
			const formerSarama = "github.com/Shopify/sarama"
			if strings.Contains(readFile(t, filepath.Join(module, "go.mod")), formerSarama) {
				source = strings.Replace(source, "github.com/IBM/sarama", formerSarama, 1)
			}
			if err := os.WriteFile(filepath.Join(build.Dir, "main.go"), []byte(source), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building %s %s: %v\n%s", name, oldVersion, err, output)
		}
		return program(nil, binary)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
