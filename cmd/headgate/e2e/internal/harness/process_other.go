//go:build !linux

package harness

import "syscall"

// dieWithTheTest can do nothing: only Linux signals a child when its parent ends.
func dieWithTheTest() *syscall.SysProcAttr { return nil }
