package handover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxOutcomeBytes is read of a server's answers.
	maxOutcomeBytes = 64 << 10
	// greetingTimeout is for a server that is frozen.
	greetingTimeout = 10 * time.Second
)

// Servers returns the ids of the processes on this machine that can be asked to upgrade, in order.
func Servers() (pids []int, err error) {
	names, err := socketNames()
	for _, name := range names {
		if pid, err := strconv.Atoi(strings.TrimPrefix(name, socketPrefix())); err == nil && name == socketName(pid) {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids), err
}

func socketName(pid int) string { return socketPrefix() + strconv.Itoa(pid) }

// Request has a server upgrade, and waits for the outcome, whose texts are the server's.
func Request(ctx context.Context, pid int) (Outcome, error) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socketName(pid), Net: "unix"})
	if err != nil {
		return Outcome{}, fmt.Errorf("process %d is no Headgate server that can be upgraded; it may be starting, stopping or replaced already", pid)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// Anyone can take a name, and a container numbers its processes by itself.
	if owner, _, err := peerOf(conn); err != nil || owner != pid {
		return Outcome{}, fmt.Errorf("the server that calls itself process %d is another process here; if it is in a container, run the command there", pid)
	}

	var outcome Outcome
	answers := json.NewDecoder(io.LimitReader(conn, maxOutcomeBytes))
	_ = conn.SetReadDeadline(time.Now().Add(greetingTimeout)) // It fails only if the read does.
	if err := answers.Decode(&outcome); err != nil {
		return outcome, fmt.Errorf("process %d does not answer: %w", pid, err)
	}
	if outcome.Error != "" {
		return outcome, nil
	}
	if err := unix.Kill(pid, unix.SIGUSR2); err != nil {
		return outcome, fmt.Errorf("signalling process %d: %w", pid, err)
	}
	_ = conn.SetReadDeadline(time.Time{})
	switch err := answers.Decode(&outcome); {
	case err == nil:
		return outcome, nil
	case ctx.Err() != nil:
		return outcome, errors.New("stopped waiting; the upgrade goes on, and the server's log will have its outcome")
	default:
		return outcome, fmt.Errorf("process %d ended without telling the outcome; see its log", pid)
	}
}
