// Package version names the running build.
package version

import "runtime/debug"

// String returns the version that the Go toolchain stamped into the binary: the
// tag, or a pseudo-version with the commit. A build outside a checkout is "devel".
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok || info.Main.Version == "" || info.Main.Version == "(devel)" {
		return "devel"
	}
	return info.Main.Version
}
