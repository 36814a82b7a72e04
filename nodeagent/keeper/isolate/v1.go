package isolate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

type v1Group struct{ cgroup }

func (g v1Group) Create() error {
	return g.create(
		setting{g.at.Memory, "memory.limit_in_bytes", g.limits.MemoryBytes, false},
		setting{g.at.Memory, "memory.memsw.limit_in_bytes", g.limits.MemoryBytes, true},
		// Without swap accounting there is no such file, and this is what keeps the group out of swap.
		setting{g.at.Memory, "memory.swappiness", 0, true},
		setting{g.at.CPU, "cpu.shares", g.weight(1024, 1<<18), true},
	)
}

// Start takes the calling thread into the cgroups and out again. Moving the child after its start would let it
// fork outside them, and costs the kernel a grace period of 6 to 16 ms.
func (g v1Group) Start(_ *syscall.SysProcAttr, fork func() error) (err error) {
	for _, dir := range g.at.dirs() {
		if err := write(dir, "tasks", "0"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, write(filepath.Dir(filepath.Dir(dir)), "tasks", "0")) }()
	}
	return fork()
}

func (g v1Group) Watch(kill func()) func() {
	stopPeak, stopOOM := g.peak.watch(g.at.Memory), g.watchOOM(kill)
	return func() { stopPeak(); stopOOM() }
}

// watchOOM is needed since v1's kernel kills one process and leaves the rest.
func (g v1Group) watchOOM(kill func()) func() {
	events, err := g.oomEvents()
	if err != nil {
		return poll(measureEvery, func() bool { return g.Usage().OverMemory }, kill)
	}
	go func() {
		// The event comes before the kill is counted, and also comes when an ancestor is the one out of memory.
		for recheck := (time.Time{}); !g.Usage().OverMemory; {
			_ = events.SetReadDeadline(recheck)
			switch _, err := events.Read(make([]byte, 8)); {
			case err == nil:
				recheck = time.Now().Add(measureEvery)
			case errors.Is(err, os.ErrDeadlineExceeded):
				recheck = time.Time{}
			default:
				return
			}
		}
		kill()
	}()
	return func() { _ = events.Close() }
}

func (g v1Group) oomEvents() (*os.File, error) {
	control, err := open(g.at.Memory, "memory.oom_control", unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer closeFD(control)
	events, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		return nil, err
	}
	if err := write(g.at.Memory, "cgroup.event_control", fmt.Sprint(events, control)); err != nil {
		closeFD(events)
		return nil, err
	}
	return os.NewFile(uintptr(events), "oom events"), nil
}

// Usage goes by the peak to tell whose memory ran out, since v1 counts every OOM killer's kills together.
func (g v1Group) Usage() Usage {
	const slack = 4 << 20 // the kernel charges in batches
	peak := counter(g.at.Memory, "memory.max_usage_in_bytes", "")
	return g.usage(peak, counter(g.at.Memory, "memory.oom_control", "oom_kill ") > 0, peak+slack >= g.limits.MemoryBytes/10*9)
}
