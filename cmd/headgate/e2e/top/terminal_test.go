package top

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
)

// shellText is on the terminal before the program starts.
const shellText = "$ what the shell showed"

// terminal is a pseudo-terminal with headgate on one side and an emulator on the other.
type terminal struct {
	t            *testing.T
	master, tty  *os.File
	before       term.State
	process      *exec.Cmd
	exited       chan struct{}
	mutex        sync.Mutex // guards the rest
	emulator     *vt.Emulator
	received     []byte
	modes        map[ansi.Mode]bool // those that the program has touched, and whether each is set
	titleChanged bool
}

func openTerminal(t *testing.T, width, height int, arguments ...string) *terminal {
	t.Helper()
	master, tty, err := pty.Open()
	harness.Must(t, err)
	x := &terminal{t: t, master: master, tty: tty, exited: make(chan struct{}), emulator: vt.NewEmulator(width, height), modes: map[ansi.Mode]bool{}}
	x.emulator.SetCallbacks(vt.Callbacks{
		EnableMode: func(mode ansi.Mode) { x.modes[mode] = true }, DisableMode: func(mode ansi.Mode) { x.modes[mode] = false },
		Title: func(string) { x.titleChanged = true },
	})
	_, _ = x.emulator.WriteString(shellText + "\r\n")
	x.resize(width, height)
	x.before = x.settings()

	x.process = exec.Command(harness.Binary(t), arguments...)
	x.process.Env = []string{"TERM=xterm-256color", "LANG=C.UTF-8", "GORACE=atexit_sleep_ms=0"}
	x.process.Stdin, x.process.Stdout, x.process.Stderr = tty, tty, tty
	x.process.SysProcAttr = cmp.Or(harness.DieWithTheTest(), new(syscall.SysProcAttr))
	x.process.SysProcAttr.Setsid, x.process.SysProcAttr.Setctty = true, true
	harness.Must(t, x.process.Start())
	go func() { _ = x.process.Wait(); close(x.exited) }()
	go func() { _, _ = io.Copy(master, x.emulator) }() // its answers to the program's questions
	go func() { _, _ = io.Copy(x, master) }()
	t.Cleanup(func() {
		_ = x.process.Process.Kill()
		<-x.exited
		_, _, _ = tty.Close(), master.Close(), x.emulator.InputPipe().(io.Closer).Close()
	})
	return x
}

func (x *terminal) Write(data []byte) (int, error) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.received = append(x.received, data...)
	return x.emulator.Write(data)
}

func (x *terminal) settings() term.State {
	state, err := term.GetState(int(x.tty.Fd()))
	harness.Must(x.t, err)
	return *state
}

func (x *terminal) resize(width, height int) {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	x.emulator.Resize(width, height)
	harness.Must(x.t, pty.Setsize(x.master, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

func (x *terminal) press(keys string) {
	_, err := x.master.WriteString(keys)
	harness.Must(x.t, err)
}

func (x *terminal) text() string {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	return x.emulator.String()
}

// await returns the first screen that matches every pattern, and none of those that start with "!".
func (x *terminal) await(patterns ...string) string {
	x.t.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(20 * time.Millisecond) {
		text, unmet := x.text(), ""
		for _, pattern := range patterns {
			expression, absent := strings.CutPrefix(pattern, "!")
			if regexp.MustCompile("(?m)"+expression).MatchString(text) == absent {
				unmet = pattern
			}
		}
		if unmet == "" {
			return text
		}
		if time.Now().After(deadline) {
			x.t.Fatalf("waited for %s on this screen:\n%s", unmet, text)
		}
	}
}

func (x *terminal) awaitExit(code int) {
	x.t.Helper()
	select {
	case <-x.exited:
	case <-time.After(harness.Patience):
		x.t.Fatalf("it still runs:\n%s", x.text())
	}
	if got := x.process.ProcessState.ExitCode(); got != code {
		x.t.Fatalf("exit code %d, want %d:\n%s", got, code, x.text())
	}
}

// expectRestored waits for all of the program's output, and compares the terminal with what it was.
func (x *terminal) expectRestored() {
	x.t.Helper()
	_, err := x.tty.WriteString("$ the next prompt")
	harness.Must(x.t, err)
	x.await(`\A`+regexp.QuoteMeta(shellText), `^\$ the next prompt`, "!Clients")
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if x.settings() != x.before || x.emulator.IsAltScreen() || x.emulator.CursorHidden() || x.titleChanged {
		x.t.Errorf("settings kept %t, other screen %t, cursor hidden %t, title changed %t",
			x.settings() == x.before, x.emulator.IsAltScreen(), x.emulator.CursorHidden(), x.titleChanged)
	}
	for mode, set := range x.modes {
		if set != (mode == ansi.ModeTextCursorEnable || mode == ansi.ModeAutoWrap) {
			x.t.Errorf("mode %v is left %t", mode, set)
		}
	}
}
