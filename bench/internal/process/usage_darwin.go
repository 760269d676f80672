package process

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime returns a process's user and system time, to a hundredth of a second.
func CPUTime(pid int) (time.Duration, error) {
	spent, err := statusField(pid, "time") // minutes:seconds.hundredths
	if err != nil {
		return 0, err
	}
	return time.ParseDuration(strings.Replace(spent, ":", "m", 1) + "s")
}

// ResidentBytes returns a process's resident set size.
func ResidentBytes(pid int) (int64, error) {
	size, err := statusField(pid, "rss")
	if err != nil {
		return 0, err
	}
	kibibytes, err := strconv.ParseInt(size, 10, 64)
	return kibibytes << 10, err
}

// statusField asks ps, because the kernel's own interface needs cgo.
func statusField(pid int, name string) (string, error) {
	output, err := exec.Command("ps", "-o", name+"=", "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		return "", fmt.Errorf("reading the %s of process %d: %w", name, pid, err)
	}
	return strings.TrimSpace(string(output)), nil
}

// WakeUps is not known on macOS, and is zero.
func WakeUps(int) int64 { return 0 }

// CPUs returns none: macOS cannot pin a process.
func CPUs() []int { return nil }

// PinSelf does nothing on macOS.
func PinSelf([]int) error { return nil }

// Processor returns the CPU's model name.
func Processor() string {
	name, err := unix.Sysctl("machdep.cpu.brand_string")
	if err != nil {
		return "unknown processor"
	}
	return name
}

// FileSystem returns the type of the file system that holds a path.
func FileSystem(path string) string {
	var status unix.Statfs_t
	if unix.Statfs(path, &status) != nil {
		return "unknown"
	}
	return unix.ByteSliceToString(status.Fstypename[:])
}
