//go:build !linux

package harness

import "syscall"

// DieWithTheTest can do nothing: only Linux signals a child when its parent ends.
func DieWithTheTest() *syscall.SysProcAttr { return nil }
