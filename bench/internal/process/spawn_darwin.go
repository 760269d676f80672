package process

import "os/exec"

// Spawn starts the command. The caller waits for it. macOS cannot pin a process, so the CPUs are ignored.
func Spawn(command *exec.Cmd, _ []int) error { return command.Start() }
