//go:build !linux

package harness

import (
	"os/exec"
	"strconv"
	"syscall"
)

// DieWithTheTest can do nothing: only Linux signals a child when its parent ends.
func DieWithTheTest() *syscall.SysProcAttr { return nil }

// commandLine has no arguments for a process that has ended.
func commandLine(pid int) string {
	words, _ := exec.Command("ps", "-ww", "-o", "command=", "-p", strconv.Itoa(pid)).Output()
	return string(words)
}
