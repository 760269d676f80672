//go:build poison

package reactor

// poison overwrites bytes whose loan has ended, so that a test which still uses them fails.
func poison(p []byte) {
	if len(p) == 0 {
		return
	}
	p[0] = 0xdb
	for n := 1; n < len(p); n *= 2 {
		copy(p[n:], p[:n])
	}
}
