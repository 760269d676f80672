package filesystem

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// CacheID implements [FileSystem].
func (Real) CacheID(path string) string {
	boot, err := unix.Sysctl("kern.bootsessionuuid")
	if err != nil {
		return ""
	}
	var file unix.Stat_t
	if unix.Stat(path, &file) != nil {
		return ""
	}
	return fmt.Sprintf("%s %d %d %d.%09d", boot, file.Dev, file.Ino, file.Ctim.Sec, file.Ctim.Nsec)
}
