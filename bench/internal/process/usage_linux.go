package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// CPUTime returns the user and system time of all of a process's threads, living or not. It reads the scheduler's
// own clock, which counts nanoseconds where /proc counts ticks.
func CPUTime(pid int) (time.Duration, error) {
	const schedulerClock = 2 // as in clock_getcpuclockid(3)
	var spent unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &spent); err != nil {
		return 0, fmt.Errorf("reading the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(spent.Nano()), nil
}

// Threads are some threads of a process, as their directories under /proc.
type Threads []string

// ThreadsNamed returns those threads of a process whose names contain a text.
func ThreadsNamed(pid int, text string) Threads {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid)) // fails only for a bad pattern
	return slices.DeleteFunc(threads, func(directory string) bool {
		name, _ := os.ReadFile(filepath.Join(directory, "comm")) // a thread may just have ended
		return !strings.Contains(string(name), text)
	})
}

// CPUTime returns the CPU time of those that are still alive.
func (t Threads) CPUTime() time.Duration {
	var total time.Duration
	for _, directory := range t {
		statistics, _ := os.ReadFile(filepath.Join(directory, "schedstat")) // a thread may have ended
		spent, _, _ := strings.Cut(string(statistics), " ")
		nanoseconds, _ := strconv.ParseInt(spent, 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

// Pin moves the threads to the given CPUs.
func (t Threads) Pin(cpus []int) error {
	for _, directory := range t {
		id, _ := strconv.Atoi(filepath.Base(directory))
		if err := unix.SchedSetaffinity(id, cpuSet(cpus)); err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("pinning to CPUs %v: %w", cpus, err)
		}
	}
	return nil
}

// ResidentBytes returns a process's resident set size.
func ResidentBytes(pid int) (int64, error) {
	kibibytes, err := statusField(fmt.Sprintf("/proc/%d/status", pid), "VmRSS")
	return kibibytes << 10, err
}

// WakeUps returns how often a process's living threads have gone to sleep.
func WakeUps(pid int) int64 {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid)) // fails only for a bad pattern
	var total int64
	for _, path := range paths {
		if switches, err := statusField(path, "voluntary_ctxt_switches"); err == nil { // a thread may just have ended
			total += switches
		}
	}
	return total
}

func statusField(path, name string) (int64, error) {
	status, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	_, rest, found := strings.Cut(string(status), "\n"+name+":")
	if !found {
		return 0, fmt.Errorf("%s has no %s", path, name)
	}
	return strconv.ParseInt(strings.Fields(rest)[0], 10, 64)
}

// CPUs returns the CPUs that this process may run on, or none if it cannot be pinned.
func CPUs() []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return nil
	}
	var cpus []int
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// PinSelf moves every thread of this process to the given CPUs. Later threads inherit them.
func PinSelf(cpus []int) error {
	for range 2 { // the second pass catches a thread that an unpinned one started during the first
		if err := ThreadsNamed(os.Getpid(), "").Pin(cpus); err != nil {
			return err
		}
	}
	return nil
}

// Processor returns the CPU's model name.
func Processor() string {
	information, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(information)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	return "unknown processor"
}

// FileSystem returns the type of the file system that holds a path.
func FileSystem(path string) string {
	var status unix.Stat_t
	if unix.Stat(path, &status) != nil {
		return "unknown"
	}
	device := fmt.Sprintf("%d:%d", unix.Major(status.Dev), unix.Minor(status.Dev))
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		if mount, source, found := strings.Cut(line, " - "); found && strings.Fields(mount)[2] == device {
			return strings.Fields(source)[0]
		}
	}
	return "unknown"
}
