package child

import "syscall"

// DiesWithParent has a child killed when the thread that starts it ends, so lock that thread until the child has.
func DiesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
