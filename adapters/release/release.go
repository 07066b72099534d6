// Package release says which build of Drover is running.
package release

import "runtime/debug"

// stamp is set by the linker: see the Makefile.
var stamp string

// Version returns the version that make stamped, or else the Go toolchain's: a
// tag, or a pseudo-version that names the commit. A build with neither is "devel".
func Version() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
