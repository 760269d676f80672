package handover

import (
	"net"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// Each user has a temporary directory of their own.
func socketPrefix() string { return filepath.Join(os.TempDir(), "headgate-upgrade-") }

// removeStale removes what a killed process with our id has left.
func removeStale(name string) { _ = os.Remove(name) }

func socketNames() ([]string, error) {
	names, err := filepath.Glob(socketPrefix() + "*")
	return slices.DeleteFunc(names, func(name string) bool {
		conn, err := net.Dial("unix", name)
		return err != nil || conn.Close() != nil
	}), err
}

func peerOf(conn *net.UnixConn) (pid, user int, err error) {
	err = withDescriptor(conn, func(fd int) error {
		peer, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
		if err == nil {
			user = int(peer.Uid)
			pid, err = unix.GetsockoptInt(fd, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
		}
		return err
	})
	return pid, user, err
}
