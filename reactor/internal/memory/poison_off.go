//go:build !poison

package memory

// Poison does nothing without its build tag.
func Poison([]byte) {}
