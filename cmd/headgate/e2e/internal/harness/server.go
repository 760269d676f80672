package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Options says how to start a server.
type Options struct {
	// Arguments follow "serve". Unless they or Config say otherwise, the server
	// gets four loops, four workers, a temporary data directory, a free HTTP port
	// and a PLAINTEXT listener with 31 free ports above it for brokers.
	Arguments []string
	// Config is the text of a file for --config. Server.Reload replaces it.
	Config      string
	Environment []string // NAME=value
	// WithoutRace keeps the race detector and poisoning out, for tests that measure memory.
	WithoutRace bool
	// DescriptorLimit, if set, is the server's hard limit on open files from its start.
	DescriptorLimit int
	// Binary, if set, is run in place of the one that was built. Wrapper is a command that is given the rest as its arguments.
	Binary  string
	Wrapper []string
}

// Server is a "headgate serve" process. Its methods are for the test's goroutine.
type Server struct {
	DataDir   string            // empty in proxy mode
	HTTP      string            // host:port
	Listeners map[string]string // bound host:port by listener name

	t          testing.TB
	options    Options
	configPath string
	process    *exec.Cmd
	successor  int           // the process that an upgrade has put in its place, if any
	exited     chan struct{} // closed when all its successors have ended too
	log        logBuffer     // of every run
}

// Serve starts "headgate serve" with arguments and waits for its start-up line.
func Serve(t testing.TB, arguments ...string) *Server {
	t.Helper()
	return Start(t, Options{Arguments: arguments})
}

// Start is Serve with more options.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	s := Launch(t, options)
	s.WaitForStart()
	return s
}

// Launch is Start without waiting for the start-up line.
func Launch(t testing.TB, options Options) *Server {
	t.Helper()
	s := &Server{t: t, options: options}
	s.addDefaults()
	t.Cleanup(func() {
		if s.process != nil {
			s.Kill()
		}
		if strings.Contains(s.Log(), "WARNING: DATA RACE") {
			t.Error("the server had a data race")
		}
		if t.Failed() {
			const shownBytes = 16 << 10
			log := s.Log()
			t.Logf("the server's log ends with:\n%s", log[max(0, len(log)-shownBytes):])
		}
	})
	s.launch()
	return s
}

func (s *Server) addDefaults() {
	s.t.Helper()
	var defaults []string
	if !s.names("listeners") {
		defaults = append(defaults, "--listeners=PLAINTEXT://"+Loopback(FreePorts(s.t, 32)))
	}
	if !s.names("upstream") && !s.names("data.dir") && !s.names("log.dirs") {
		defaults = append(defaults, "--data-dir="+s.t.TempDir())
	}
	for key, value := range map[string]string{"http.listen": "127.0.0.1:0", "num.network.threads": "4", "num.io.threads": "4"} {
		if !s.names(key) {
			defaults = append(defaults, "--"+strings.ReplaceAll(key, ".", "-")+"="+value)
		}
	}
	if s.options.Config != "" {
		s.configPath = WriteFile(s.t, "server.properties", s.options.Config)
		defaults = append(defaults, "--config="+s.configPath)
	}
	s.options.Arguments = slices.Concat(defaults, s.options.Arguments)
}

// names reports whether the options give the setting a value in any way.
func (s *Server) names(key string) bool {
	spellings := []string{key, "--" + strings.ReplaceAll(key, ".", "-"), "HEADGATE_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))}
	entries := slices.Concat(s.options.Arguments, s.options.Environment, strings.Split(s.options.Config, "\n"))
	return slices.ContainsFunc(entries, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(spellings, strings.TrimSpace(name))
	})
}

func (s *Server) launch() {
	s.t.Helper()
	command := slices.Concat(s.options.Wrapper, []string{cmp.Or(s.options.Binary, binary(s.t, s.options.WithoutRace)), "serve"}, s.options.Arguments)
	if limit := s.options.DescriptorLimit; limit > 0 {
		command = append([]string{"sh", "-c", `ulimit -n "$0" && exec "$@"`, strconv.Itoa(limit)}, command...)
	}
	process := exec.Command(command[0], command[1:]...)
	process.Env, process.Stdout, process.Stderr = environment(s.options.Environment), &s.log, &s.log
	process.SysProcAttr = DieWithTheTest()
	s.log.beginRun()
	if err := process.Start(); err != nil {
		s.t.Fatal(err)
	}
	exited := make(chan struct{})
	s.process, s.successor, s.exited = process, 0, exited
	go func() {
		_ = process.Wait() // Wait reports the exit code.
		close(exited)
	}()
}

// WaitForStart waits for the start-up line and reads the addresses from it.
func (s *Server) WaitForStart() {
	s.t.Helper()
	var line struct {
		DataDir   string            `json:"data_dir"`
		HTTP      string            `json:"http"`
		Listeners map[string]string `json:"listeners"`
	}
	if err := json.Unmarshal([]byte(s.WaitForLog(`"message":"serving"`)), &line); err != nil {
		s.t.Fatal(err)
	}
	s.DataDir, s.HTTP, s.Listeners = line.DataDir, line.HTTP, line.Listeners
}

// Address returns the address of the only listener, or of the one named PLAINTEXT.
func (s *Server) Address() string {
	s.t.Helper()
	for name, address := range s.Listeners {
		if name == "PLAINTEXT" || len(s.Listeners) == 1 {
			return address
		}
	}
	s.t.Fatalf("choose one of the listeners %v", s.Listeners)
	return ""
}

// Signal sends a signal and does not wait.
func (s *Server) Signal(signal os.Signal) {
	s.t.Helper()
	if err := s.current().Signal(signal); err != nil {
		s.t.Fatal(err)
	}
}

// Running reports whether the process is alive.
func (s *Server) Running() bool {
	select {
	case <-s.exited:
		return false
	default:
		return true
	}
}

// Wait waits for the process to end and returns its exit code, -1 if a signal ended it.
func (s *Server) Wait() int {
	s.t.Helper()
	Eventually(s.t, "the server to exit", func() bool { return !s.Running() })
	return s.process.ProcessState.ExitCode()
}

// Stop sends SIGTERM and expects exit code 0.
func (s *Server) Stop() {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	if code := s.Wait(); code != 0 {
		s.t.Fatalf("the server exited with %d after SIGTERM", code)
	}
}

// Kill is kill -9. It returns once the process is gone.
func (s *Server) Kill() {
	_ = s.process.Process.Kill() // It may have exited already.
	s.killSuccessors()
}

// Restart starts a server that has ended again, with the same arguments, and so
// the same data directory and listener ports (except a port given as 0).
func (s *Server) Restart() {
	s.t.Helper()
	if s.Running() {
		s.t.Fatal("stop or kill the server before restarting it")
	}
	s.launch()
	s.WaitForStart()
}

// Reload replaces the file that Options.Config made, unless config is empty, and
// sends SIGHUP. It returns the server's log line as an error if that refused.
func (s *Server) Reload(config string) error {
	s.t.Helper()
	if config != "" {
		ReplaceFile(s.t, s.configPath, config)
	}
	const outcome = `"message":"reload `
	before := len(s.LogLines(outcome))
	s.Signal(syscall.SIGHUP)
	Eventually(s.t, "the reload to end", func() bool { return len(s.LogLines(outcome)) > before })
	if line := s.LogLines(outcome)[before]; !strings.Contains(line, "reload applied") {
		return fmt.Errorf("%s", line)
	}
	return nil
}

// Log returns all that the server has written, over every run.
func (s *Server) Log() string { return s.log.text(false) }

// LogLines returns the lines of the current run that contain all the fragments.
func (s *Server) LogLines(fragments ...string) []string {
	var lines []string
	for line := range strings.Lines(s.log.text(true)) {
		lacks := func(fragment string) bool { return !strings.Contains(line, fragment) }
		if strings.HasSuffix(line, "\n") && !slices.ContainsFunc(fragments, lacks) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

// WaitForLog waits for a line of the current run that contains all the fragments.
func (s *Server) WaitForLog(fragments ...string) string {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("a log line with %q", fragments), func() bool {
		return !s.Running() || len(s.LogLines(fragments...)) > 0
	})
	lines := s.LogLines(fragments...)
	if len(lines) == 0 {
		s.t.Fatalf("the server exited without a log line with %q", fragments)
	}
	return lines[0]
}

type logBuffer struct {
	mutex    sync.Mutex
	written  bytes.Buffer
	runStart int
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.written.Write(p)
}

func (b *logBuffer) beginRun() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.runStart = b.written.Len()
}

func (b *logBuffer) text(currentRunOnly bool) string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if currentRunOnly {
		return string(b.written.Bytes()[b.runStart:])
	}
	return b.written.String()
}
