// Package release says which build of Drover is running.
package release

import "runtime/debug"

// Version returns the module's version as the Go toolchain stamped it: a tag,
// or a pseudo-version that names the commit. A build with no stamp is "devel".
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
