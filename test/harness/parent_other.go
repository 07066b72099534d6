//go:build !linux

package harness

import "syscall"

// dieWithParent can only keep the child in the terminal's process group here,
// where Ctrl-C reaches it.
func dieWithParent() *syscall.SysProcAttr { return nil }
