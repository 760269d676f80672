package harness

import (
	"os"
	"strconv"
	"strings"
	"syscall"
)

// DieWithTheTest ends a server whose test panics or times out, which runs no
// cleanup. The signal comes when the starting thread ends, and Go ends a thread
// only if a goroutine exits while locked to it.
func DieWithTheTest() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// commandLine is empty for a process that has ended.
func commandLine(pid int) string {
	words, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	return strings.ReplaceAll(string(words), "\x00", " ")
}
