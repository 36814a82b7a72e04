// Package isolate holds a container's processes together and within limits: in a cgroup (v2 or v1) beneath the
// caller's own, or, where none is writable, by marking and measuring them.
//
// Find a Home once and store it. Then, for each container: Create, Start, Watch, and at the end Signal until
// Remove succeeds. A later process picks up from the stored Home with Group.
package isolate

import (
	"errors"
	"runtime"
	"syscall"
)

// Kind names a way to isolate.
type Kind string

// The kinds, best first.
const (
	CgroupV2 Kind = "cgroup v2"
	CgroupV1 Kind = "cgroup v1"
	Measured Kind = "measuring"
)

// Limits bound one container.
type Limits struct {
	MemoryBytes int64 `json:"memoryBytes"`
	Cores       int64 `json:"cores"` // a weight, not a cap
	Processes   int64 `json:"processes"`
}

// Usage is what a container has used so far.
type Usage struct {
	// PeakBytes leaves out the page cache, unless the container was killed at its memory limit.
	PeakBytes int64
	// OverMemory is any kill for want of memory. NodeOutOfMemory adds that the container's own limit was not the cause.
	OverMemory, NodeOutOfMemory bool
	OverProcesses               bool
	charged                     int64 // the peak with the page cache
}

// ErrBusy is Remove's answer while processes remain.
var ErrBusy = errors.New("processes remain")

// Group is all the processes of one container. Only one goroutine may use it.
type Group interface {
	// Create makes the group, empty.
	Create() error
	// Start calls fork, which gives attr to ForkExec, so that the child starts in the group. It must run inside OnOwnThread.
	Start(attr *syscall.SysProcAttr, fork func() error) error
	// Watch calls kill, from any goroutine, if the group passes a limit and the kernel doesn't end all of it.
	Watch(kill func()) (stop func())
	// Members lists its processes.
	Members() []int
	// Signal signals every process.
	Signal(sig syscall.Signal)
	// Usage is final once the last process has gone.
	Usage() Usage
	// Remove deletes the group. One that doesn't exist is no error.
	Remove() error
}

// Home is where one keeper's groups live.
type Home struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// The cgroups that hold the groups. All three are the same in v2; v1 may lack CPU and PIDs.
	Memory string `json:"memory,omitempty"`
	CPU    string `json:"cpu,omitempty"`
	PIDs   string `json:"pids,omitempty"`
}

// Group returns the group of that name, which need not exist.
func (h Home) Group(name string, limits Limits) Group {
	switch h.Kind {
	case CgroupV2:
		return v2Group{h.cgroup(name, limits)}
	case CgroupV1:
		return v1Group{h.cgroup(name, limits)}
	default:
		return newMeasuredGroup(h.Name+"/"+name, limits)
	}
}

// OnOwnThread runs f locked to a thread that is not the process's first, since the kernel takes that one's
// cgroup and identity for the whole process's.
func OnOwnThread(f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if syscall.Gettid() != firstThread {
		return f()
	}
	done := make(chan error)
	go func() { done <- OnOwnThread(f) }()
	return <-done
}

var firstThread = syscall.Getpid()
