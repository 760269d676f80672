package filesystem

import "golang.org/x/sys/unix"

// Reserve acts on ext4 only, which otherwise books each 4 KiB block by itself as it is written. XFS reserves ahead
// unasked, and btrfs would stop compressing.
func (f *realFile) Reserve(position, length int64) {
	var status unix.Statfs_t
	if unix.Fstatfs(f.descriptor, &status) == nil && status.Type == unix.EXT4_SUPER_MAGIC {
		_ = unix.Fallocate(f.descriptor, unix.FALLOC_FL_KEEP_SIZE, position, length) // the write finds out what is wrong
	}
}
