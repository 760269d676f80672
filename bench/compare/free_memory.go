//go:build linux

package main

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

const (
	writtenBytesPerSecond = 2 << 30 // by a bulk writer, with room to spare
	handedBackShare       = 1.0 / 8 // of free memory: Linux hands back a sixteenth every two seconds
	maxTouchedBytes       = 8 << 30
)

// touchFreeMemory uses and frees the pages that a writer will get next. A virtual machine hands idle memory back to
// its host, and getting a page again costs several times as much as writing it. That would fall on either side by luck.
func touchFreeMemory(writingFor time.Duration) error {
	var system unix.Sysinfo_t
	if err := unix.Sysinfo(&system); err != nil {
		return fmt.Errorf("asking for the free memory: %w", err)
	}
	free := float64(system.Freeram) * float64(system.Unit)
	size := min(writingFor.Seconds()*writtenBytesPerSecond+free*handedBackShare, maxTouchedBytes, free/2)
	pages, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_POPULATE)
	if err != nil {
		return fmt.Errorf("touching free memory: %w", err)
	}
	return unix.Munmap(pages)
}
