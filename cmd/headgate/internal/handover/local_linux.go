package handover

import (
	"net"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// An abstract name needs no directory that can be written, is seen past systemd's PrivateTmp, and ends with its process.
func socketPrefix() string { return "@headgate-upgrade-" }

func removeStale(string) {}

func socketNames() (names []string, err error) {
	table, err := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		// Accepted connections show their listener's name too, but not its flags.
		const flagsField, nameField, listens = 3, 7, "00010000"
		if fields := strings.Fields(line); len(fields) == nameField+1 && fields[flagsField] == listens {
			names = append(names, fields[nameField])
		}
	}
	return names, err
}

func peerOf(conn *net.UnixConn) (pid, user int, err error) {
	err = withDescriptor(conn, func(fd int) error {
		peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err == nil {
			pid, user = int(peer.Pid), int(peer.Uid)
		}
		return err
	})
	return pid, user, err
}
