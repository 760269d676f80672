package handover

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-systemd/v22/daemon"
)

// childWatchers end, or start the server again, when their child exits, and cannot be told to watch another.
var childWatchers = []string{"docker-init", "tini", "tini-static", "dumb-init", "catatonit", "podman-init", "runsv", "s6-supervise", "supervise"}

// CheckSupervisor returns why a successor would not outlive this process, or nil. It is for a process that has no predecessor.
func CheckSupervisor() error {
	if os.Getpid() == 1 {
		return errors.New("this is the first process of a container, which would end with it: replace the container instead")
	}
	if os.Getenv("SYSTEMD_EXEC_PID") == strconv.Itoa(os.Getpid()) && os.Getenv("NOTIFY_SOCKET") == "" {
		return errors.New("systemd would stop the service when this process ends: give the unit Type=notify, and restart once")
	}
	name, _ := os.ReadFile("/proc/" + strconv.Itoa(os.Getppid()) + "/comm") // Where it cannot be read, nothing is known.
	parent := strings.TrimSpace(string(name))
	startsContainer := os.Getppid() == 1 && parent != "" && parent != "systemd" && !strings.HasSuffix(parent, "init")
	if startsContainer || slices.Contains(childWatchers, parent) {
		return fmt.Errorf("this process runs under %s, which takes its end for the end of the service: restart instead", parent)
	}
	return nil
}

// NotifyReady tells systemd that the start is complete. Like the two below, it does nothing under no systemd.
func NotifyReady() error { return notify(daemon.SdNotifyReady) }

// NotifyStopping must not be called for an upgrade, or systemd would stop the successor too.
func NotifyStopping() error { return notify(daemon.SdNotifyStopping) }

// NotifyMainProcess must come before this process exits, and from it: systemd listens only to the main process.
func NotifyMainProcess(pid int) error { return notify("MAINPID=" + strconv.Itoa(pid)) }

func notify(state string) error {
	_, err := daemon.SdNotify(false, state)
	return err
}
