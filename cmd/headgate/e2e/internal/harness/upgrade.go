package harness

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Upgrade runs "headgate upgrade", and returns what that said if it failed. Otherwise the server stands for the new process
// from now on, but for its exit code, which only a parent could learn.
func (s *Server) Upgrade() error {
	s.t.Helper()
	result := Run(s.t, "upgrade", "--pid", strconv.Itoa(s.PID()))
	if result.ExitCode != 0 {
		return errors.New(result.Stderr)
	}
	pid, err := strconv.Atoi(strings.TrimSpace(result.Stdout))
	Must(s.t, err)
	s.Follow(pid)
	return nil
}

// Follow makes the server stand for one of its successors.
func (s *Server) Follow(pid int) { s.successor = pid }

// ConfigPath is the file that Options.Config made.
func (s *Server) ConfigPath() string { return s.configPath }

// Successors returns the id of each process that an upgrade has started in the current run, oldest first.
func (s *Server) Successors() (pids []int) {
	for _, line := range s.LogLines(`"message":"upgrading"`) {
		var fields struct {
			PID int `json:"pid"`
		}
		if json.Unmarshal([]byte(line), &fields) == nil && fields.PID > 0 {
			pids = append(pids, fields.PID)
		}
	}
	return pids
}

// Processes returns those of the current run that are alive, oldest first.
func (s *Server) Processes() []int {
	return slices.DeleteFunc(append([]int{s.process.Process.Pid}, s.Successors()...), func(pid int) bool { return !s.owns(pid) })
}

func (s *Server) current() *os.Process {
	if s.successor == 0 {
		return s.process.Process
	}
	process, _ := os.FindProcess(s.successor) // It never fails on Unix.
	return process
}

// killSuccessors returns once all that hold the server's log have gone.
func (s *Server) killSuccessors() {
	for {
		for _, pid := range s.Successors() {
			if process, _ := os.FindProcess(pid); s.owns(pid) {
				_ = process.Kill() // It may have exited since.
			}
		}
		select {
		case <-s.exited:
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// owns guards against an id that has passed to another process. It is false for a zombie.
func (s *Server) owns(pid int) bool {
	return strings.Contains(commandLine(pid), strings.Join(s.options.Arguments, " "))
}
