package programs

import "syscall"

// childAttributes keeps Ctrl-C from a child, so that its parent can stop it in
// order, and ends it if the parent dies first.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
