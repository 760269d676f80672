package process

import (
	"fmt"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// spawner runs functions on a thread that lives as long as the process. The parent-death signal fires when the
// forking thread ends, not its process, and Go ends a thread whenever a goroutine locked to it returns.
var spawner = sync.OnceValue(func() chan<- func() {
	work := make(chan func())
	go runSpawner(work)
	return work
})

func runSpawner(work <-chan func()) {
	runtime.LockOSThread()
	for run := range work {
		run()
	}
}

// Spawn starts the command on the given CPUs (any, if there are none). The caller waits for it.
func Spawn(command *exec.Cmd, cpus []int) error {
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	result := make(chan error, 1)
	spawner() <- func() { result <- startPinned(command, cpus) }
	return <-result
}

// startPinned lets the child inherit its affinity, so that its runtime sizes itself by the CPUs it will have.
func startPinned(command *exec.Cmd, cpus []int) error {
	if len(cpus) == 0 {
		return command.Start()
	}
	var before unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		return fmt.Errorf("reading CPU affinity: %w", err)
	}
	if err := unix.SchedSetaffinity(0, cpuSet(cpus)); err != nil {
		return fmt.Errorf("pinning to CPUs %v: %w", cpus, err)
	}
	defer func() { _ = unix.SchedSetaffinity(0, &before) }() // it was valid a moment ago
	return command.Start()
}

func cpuSet(cpus []int) *unix.CPUSet {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return &set
}
