//go:build poison

package memory

// Poison overwrites bytes that have been given back, so that a test which still uses them fails.
func Poison(p []byte) {
	if len(p) == 0 {
		return
	}
	p[0] = 0xdb
	for n := 1; n < len(p); n *= 2 {
		copy(p[n:], p[:n])
	}
}
