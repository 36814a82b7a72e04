package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// RunIsolated runs the tests again in new namespaces, which vanish with them, and returns their exit status.
// The variable, a KEY=VALUE, is how TestMain tells that run from this one.
func RunIsolated(namespaces uintptr, variable string) int {
	// There will be no way to a module proxy.
	_ = exec.Command("go", "list", "-deps", "github.com/bobbin/bobbin/cmd/bobbin", "github.com/bobbin/bobbin/test/jobs/tasks").Run()
	inner := exec.Command(os.Args[0], os.Args[1:]...)
	inner.Env, inner.Stdout, inner.Stderr = append(os.Environ(), variable), os.Stdout, os.Stderr
	inner.SysProcAttr = &syscall.SysProcAttr{Unshareflags: namespaces, Pdeathsig: syscall.SIGKILL}
	if err := inner.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "the tests, in namespaces of their own:", err)
		return 1
	}
	return 0
}
