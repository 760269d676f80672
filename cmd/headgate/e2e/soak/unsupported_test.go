//go:build soak && !linux

package soak

import "testing"

func TestSoak(t *testing.T) {
	t.Fatal("the soak needs Linux: it changes a running server's limits with prlimit, and watches it in /proc")
}
