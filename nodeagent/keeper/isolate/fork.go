package isolate

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// ForkExec is syscall.ForkExec for the attributes that Group.Start has set, on any kernel.
// Whoever reaps the child must pass over a status that says that it has stopped.
func ForkExec(path string, args []string, attr *syscall.ProcAttr) (int, error) {
	if attr.Sys == nil || !attr.Sys.UseCgroupFD || clonesIntoCgroup() {
		return syscall.ForkExec(path, args, attr)
	}
	return forkAndMove(path, args, *attr)
}

// clonesIntoCgroup names a cgroup by a descriptor that isn't open, which starts nothing. Linux before 5.3 lacks the
// call, and before 5.7 the argument; a seccomp filter may refuse either.
var clonesIntoCgroup = sync.OnceValue(func() bool {
	_, err := syscall.ForkExec("/", nil, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: math.MaxInt32}})
	return errors.Is(err, syscall.EBADF)
})

// forkAndMove traces the child, so that the kernel holds it at its program's first instruction, and it can't fork or
// allocate before it has been moved. Only the thread that forked can let it go.
func forkAndMove(path string, args []string, attr syscall.ProcAttr) (int, error) {
	sys := *attr.Sys
	sys.UseCgroupFD, sys.Ptrace, attr.Sys = false, true, &sys
	pid, err := syscall.ForkExec(path, args, &attr)
	if err != nil {
		return 0, err
	}
	if err := write("/proc/self/fd/"+strconv.Itoa(sys.CgroupFD), "cgroup.procs", strconv.Itoa(pid)); err != nil {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just gone
		return 0, fmt.Errorf("move it to its cgroup: %w", err)
	}
	// Detaching fails until it has stopped. Waiting for that would race with the reaper.
	for syscall.PtraceDetach(pid) != nil && alive(pid) {
		time.Sleep(100 * time.Microsecond)
	}
	return pid, nil
}

func alive(pid int) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := proc.Stat()
	return err == nil && stat.State != "Z"
}
