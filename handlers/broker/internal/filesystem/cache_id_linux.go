package filesystem

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// CacheID implements [FileSystem]. Before Linux 6.8 a mount's id may be used again.
func (Real) CacheID(path string) string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ""
	}
	var file unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_CTIME|unix.STATX_MNT_ID|unix.STATX_MNT_ID_UNIQUE, &file) != nil {
		return ""
	}
	return fmt.Sprintf("%s %d %d:%d %d %d.%09d", bytes.TrimSpace(boot), file.Mnt_id, file.Dev_major, file.Dev_minor, file.Ino, file.Ctime.Sec, file.Ctime.Nsec)
}
