package server

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// exitTimeout is how long Close waits for a killed process that is not its child.
const exitTimeout = 5 * time.Second

// Upgrade has a Headgate server replace itself as an operator would, and waits until the old process has ended. The
// Process stays that one: its successor is no child of ours, but Close ends it too.
func (s *Server) Upgrade(ctx context.Context, program string) error {
	s.upgraded = true
	if output, err := exec.CommandContext(ctx, program, "upgrade", "--pid", strconv.Itoa(s.PID())).CombinedOutput(); err != nil {
		return fmt.Errorf("upgrading: %w: %s", err, strings.TrimSpace(string(output)))
	}
	for s.Running() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(probeInterval):
		}
	}
	return nil
}

// killSuccessor relies on the successor being in the process group that the first process led. Only its port tells
// when it has stopped writing to the directory.
func (s *Server) killSuccessor() {
	_ = syscall.Kill(-s.PID(), syscall.SIGKILL) // fails if all have ended
	for deadline := time.Now().Add(exitTimeout); time.Now().Before(deadline); time.Sleep(probeInterval) {
		connection, err := net.DialTimeout("tcp", s.Address, exitTimeout)
		if err != nil {
			return
		}
		_ = connection.Close()
	}
}
