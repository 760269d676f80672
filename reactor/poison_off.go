//go:build !poison

package reactor

func poison([]byte) {}
