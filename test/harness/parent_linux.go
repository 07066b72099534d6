package harness

import "syscall"

// dieWithParent also leaves the terminal's process group, so that Ctrl-C reaches
// only the program that cleans up.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
