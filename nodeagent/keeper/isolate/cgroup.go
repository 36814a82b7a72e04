package isolate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// cgroup is what v1 and v2 have in common.
type cgroup struct {
	at     Home
	limits Limits
	peak   *cacheless
}

func (h Home) cgroup(name string, limits Limits) cgroup {
	return cgroup{h.child(name), limits, new(cacheless)}
}

// setting is a value for a cgroup's file. An optional one is skipped where the kernel lacks the file.
type setting struct {
	dir, file string
	value     int64
	optional  bool
}

func (c cgroup) create(settings ...setting) error {
	for _, dir := range c.at.dirs() {
		if err := mkdir(dir); err != nil {
			return err
		}
	}
	for _, s := range append(settings, setting{c.at.PIDs, "pids.max", c.limits.Processes, true}) {
		if s.dir == "" {
			continue
		}
		err := write(s.dir, s.file, strconv.FormatInt(s.value, 10))
		if err != nil && (!s.optional || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	return nil
}

// weight gives a container with no core a quarter of one, so that it still makes progress.
func (c cgroup) weight(perCore, highest int64) int64 {
	return min(max(c.limits.Cores*perCore, perCore/4), highest)
}

func (c cgroup) Signal(sig syscall.Signal) {
	if sig == syscall.SIGKILL && c.at.PIDs != "" {
		_ = write(c.at.PIDs, "pids.max", "0") // so that forking can't outrun the killing
	}
	for _, pid := range members(c.at.Memory) {
		_ = syscall.Kill(pid, sig) // it may have just gone
	}
}

func (c cgroup) usage(peakFile, eventsFile string) Usage {
	used := Usage{
		PeakBytes:     counter(c.at.Memory, peakFile, ""),
		OverMemory:    counter(c.at.Memory, eventsFile, "oom_kill ") > 0,
		OverProcesses: c.at.PIDs != "" && counter(c.at.PIDs, "pids.events", "max ") > 0,
	}
	if used.charged = used.PeakBytes; !used.OverMemory {
		used.PeakBytes = c.peak.of(c.at.Memory, used.PeakBytes)
	}
	return used
}

func (c cgroup) Remove() error { return c.at.Remove() }

type v2Group struct{ cgroup }

func (g v2Group) Create() error {
	dir := g.at.Memory
	return g.create(
		setting{dir, "memory.max", g.limits.MemoryBytes, false},
		setting{dir, "memory.swap.max", 0, true},
		setting{dir, "memory.oom.group", 1, false},
		setting{dir, "cpu.weight", g.weight(100, 10000), true},
	)
}

func (g v2Group) Start(attr *syscall.SysProcAttr, fork func() error) error {
	fd, err := open(g.at.Memory, ".", unix.O_PATH)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	attr.UseCgroupFD, attr.CgroupFD = true, fd
	return fork()
}

// Watch need not kill: memory.oom.group makes the kernel kill every process.
func (g v2Group) Watch(func()) func() { return g.peak.watch(g.at.Memory) }

func (g v2Group) Usage() Usage { return g.usage("memory.peak", "memory.events") }

type v1Group struct{ cgroup }

func (g v1Group) Create() error {
	return g.create(
		setting{g.at.Memory, "memory.limit_in_bytes", g.limits.MemoryBytes, false},
		setting{g.at.Memory, "memory.memsw.limit_in_bytes", g.limits.MemoryBytes, true},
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

func (g v1Group) Usage() Usage { return g.usage("memory.max_usage_in_bytes", "memory.oom_control") }

func members(dir string) []int {
	text, _ := os.ReadFile(dir + "/cgroup.procs") // a cgroup that is gone has none
	var pids []int
	for line := range strings.FieldsSeq(string(text)) {
		if pid, err := strconv.Atoi(line); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}

func counter(dir, file, prefix string) int64 {
	text, _ := read(dir, file) // older kernels lack some counters
	return number(text, prefix)
}

// number returns that on the first line that starts with prefix, or 0.
func number(text, prefix string) int64 {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			n, _ := strconv.ParseInt(strings.TrimSpace(rest), 10, 64)
			return n
		}
	}
	return 0
}

// A container touches a dozen of these files, and package os would spend five more system calls on each.

func open(dir, file string, flags int) (int, error) {
	fd, err := unix.Open(dir+"/"+file, flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: dir + "/" + file, Err: err}
	}
	return fd, nil
}

func closeFD(fd int) { _ = unix.Close(fd) }

func read(dir, file string) (string, error) {
	fd, err := open(dir, file, unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer closeFD(fd)
	var text [256]byte
	n, err := unix.Read(fd, text[:])
	return string(text[:max(n, 0)]), err
}

func write(dir, file, value string) error {
	fd, err := open(dir, file, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer closeFD(fd)
	for {
		// Setting a memory limit gives up at any signal, and the keeper gets one at every exit.
		switch _, err := unix.Write(fd, []byte(value)); {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EINTR):
			return &fs.PathError{Op: "write " + value + " to", Path: dir + "/" + file, Err: err}
		}
	}
}

func mkdir(dir string) error {
	if err := os.Mkdir(dir, 0o750); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
